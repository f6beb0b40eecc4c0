#include "framework/io/pir/rules.h"

namespace lode::pir {
namespace {

// clang-format off
constexpr Rule kRules[] = {
    // Elementwise.
    {"abs acos acosh asin asinh atan atanh ceil celu cos cosh elu erf exp expm1 floor gelu log "
     "log10 log1p log2 logit logsigmoid reciprocal relu relu6 round rsqrt selu sigmoid sign silu "
     "sin sinh softplus softsign sqrt square stanh swish tan tanh tanh_shrink thresholded_relu "
     "trunc hardshrink>hard_shrink hardsigmoid>hard_sigmoid hardswish>hard_swish hardtanh>brelu "
     "softmax log_softmax", "X!"},
    {"soft_relu"},
    {"leaky_relu", "X", "Out", "negative_slope>alpha"},
    {"mish", "X", "Out", "lambda>threshold"},
    {"softshrink", "X", "Out", "threshold>lambda"},
    {"pow", "X!", "Out", "y>factor"},
    {"logical_not bitwise_not isnan>isnan_v2 isinf>isinf_v2 isfinite>isfinite_v2"},
    {"add>elementwise_add subtract>elementwise_sub multiply>elementwise_mul divide>elementwise_div "
     "maximum>elementwise_max minimum>elementwise_min floor_divide>elementwise_floordiv "
     "remainder>elementwise_mod elementwise_pow fmax>elementwise_fmax fmin>elementwise_fmin",
     "X! Y!", "Out", "axis=-1"},
    {"equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or "
     "logical_xor bitwise_and bitwise_or bitwise_xor bmm dot", "X Y"},
    {"mv", "X Vec"},
    {"addmm", "Input X Y", "Out", "alpha>Alpha beta>Beta"},
    {"lerp", "X Y Weight"},
    {"scale", "X scale=ScaleTensor"},
    {"clip", "X! min=Min max=Max"},
    {"increment", "X", "Out", "value>step"},
    {"where", "Condition X Y"},
    {"prelu", "X Alpha"},
    {"add_n>sum"},

    // Products, reductions and orders.
    {"matmul>matmul_v2", "X Y", "Out", "transpose_x>trans_x transpose_y>trans_y"},
    {"legacy_matmul>matmul", "X Y", "Out", "transpose_x>transpose_X transpose_y>transpose_Y"},
    {"matmul_with_flatten>mul", "X Y"},
    {"fc", "Input W Bias"},
    {"einsum", "Operands", "Out InnerCache XShape"},
    {"sum>reduce_sum mean>reduce_mean prod>reduce_prod max>reduce_max min>reduce_min "
     "amax>reduce_amax amin>reduce_amin frobenius_norm",
     "X! dim=", "Out", "axis>dim keepdim>keep_dim dtype>"},
    {"all>reduce_all any>reduce_any", "X!", "Out", "axis>dim keepdim>keep_dim"},
    {"mean_all>mean p_norm logsumexp cumprod squared_l2_norm"},
    {"norm", "X", "Out Norm"},
    {"cumsum", "X! axis="},
    {"argmax>arg_max argmin>arg_min", "X axis="},
    {"argsort", "X", "Out Indices"},
    {"topk>top_k_v2", "X k=K", "Out Indices"},

    // Shapes and copies.
    {"assign share_data>assign memcpy>assign memcpy_d2h>assign memcpy_h2d>assign "
     "assign_array>assign shadow_feed>assign"},
    {"print", "In"},
    {"is_empty"},
    {"assign_out>assign", "X -"},
    {"shape numel>size", "Input"},
    {"reshape>reshape2 legacy_reshape>reshape2", "X shape=Shape,ShapeTensor", "Out -"},
    {"squeeze>squeeze2", "X axes=", "Out -"},
    {"unsqueeze>unsqueeze2", "X axes=AxesTensor,AxesTensorList", "Out -"},
    {"flatten>flatten_contiguous_range", "X", "Out -"},
    {"transpose>transpose2", "X", "Out", "perm>axis"},
    {"concat", "X axis=AxisTensor"},
    {"split", "X sections=SectionsTensorList,SectionsTensorList axis=AxisTensor"},
    {"split_with_num>split", "X axis=AxisTensor"},
    {"stack unstack", "X", "Y"},
    {"slice", "Input starts=StartsTensor,StartsTensorList ends=EndsTensor,EndsTensorList"},
    {"strided_slice", "Input starts=StartsTensor,StartsTensorList ends=EndsTensor,EndsTensorList "
                      "strides=StridesTensor,StridesTensorList"},
    {"set_value", "Input starts=StartsTensorList,StartsTensorList ends=EndsTensorList,EndsTensorList "
                  "steps=StepsTensorList,StepsTensorList"},
    {"set_value_with_tensor>set_value",
     "Input ValueTensor! starts=StartsTensorList,StartsTensorList "
     "ends=EndsTensorList,EndsTensorList steps=StepsTensorList,StepsTensorList"},
    {"crop>crop_tensor", "X shape=Shape,ShapeTensor offsets=Offsets,OffsetsTensor"},
    {"expand>expand_v2", "X shape=Shape,expand_shapes_tensor"},
    {"expand_as>expand_as_v2", "X Y"},
    {"tile", "X repeat_times=RepeatTimes,repeat_times_tensor"},
    {"flip unbind meshgrid broadcast_tensors diag>diag_v2 "
     "channel_shuffle shuffle_channel pixel_shuffle pixel_unshuffle"},
    {"reverse>flip", "X axis="},
    {"roll", "X shifts=ShiftsTensor"},
    {"repeat_interleave repeat_interleave_with_tensor_index>repeat_interleave", "X RepeatsTensor",
     "Out", "repeats>Repeats axis>dim"},
    {"unfold", "X", "Y"},
    {"pad", "X pad_value="},
    {"pad3d", "X paddings=Paddings", "Out", "pad_value>value"},
    {"tril>tril_triu", "X", "Out", "lower=true"},
    {"triu>tril_triu", "X", "Out", "lower=false"},

    // Indexing.
    {"gather", "X Index axis=Axis"},
    {"gather_nd index_sample", "X Index"},
    {"index_select", "X Index", "Out", "axis>dim"},
    {"take_along_axis", "Input Index", "Result", "axis>Axis"},
    {"put_along_axis", "Input Index Value", "Result",
     "axis>Axis reduce>Reduce include_self>Include_self"},
    {"scatter", "X Ids Updates"},
    {"scatter_nd_add", "X Index Updates"},
    {"index_put", "x indices value", "out"},
    {"index_add", "X Index AddValue"},
    {"gather_tree", "Ids Parents"},
    {"nonzero>where_index", "Condition"},
    {"masked_select", "X Mask", "Y"},
    {"unique", "X", "Out Indices Index Counts", "is_sorted=true"},

    // New tensors.
    {"full_with_tensor>fill_constant", "ValueTensor shape=ShapeTensor,ShapeTensorList"},
    {"empty>fill_constant", "shape=ShapeTensor,ShapeTensorList"},
    {"empty_like>fill_any_like"},
    {"full_batch_size_like>fill_constant_batch_size_like", "Input"},
    {"uniform>uniform_random", "shape=ShapeTensor,ShapeTensorList min= max="},
    {"gaussian>gaussian_random truncated_gaussian_random", "shape=ShapeTensor,ShapeTensorList"},
    {"linspace", "Start Stop Num"},
    {"eye", "num_rows= num_columns="},
    {"one_hot>one_hot_v2", "X depth=depth_tensor"},

    // Arrays.
    {"array_write>write_to_array", "- X I"},
    {"array_read>read_from_array", "X I"},
    {"slice_array_dense>slice", "Input starts=StartsTensor,StartsTensorList", "Out",
     "axes=[0] ends=[0] decrease_axis=[0]"},
    {"slice_array>slice", "Input starts=StartsTensor,StartsTensorList ends=EndsTensor,EndsTensorList",
     "Out", "axes=[0]"},
    {"array_length>lod_array_length"},
    {"array_to_tensor>tensor_array_to_tensor", "X", "Out OutIndex"},

    // Layers and losses.
    {"embedding>lookup_table_v2", "Ids W", "Out", "sparse>is_sparse"},
    {"lookup_table", "W Ids"},
    {"dropout", "X Seed dropout_prob=", "Out Mask", "p>dropout_prob mode>dropout_implementation"},
    {"layer_norm", "X Scale Bias", "Y Mean Variance"},
    {"cvm", "X CVM", "Y"},
    {"log_loss", "Predicted Labels", "Loss"},
    {"cross_entropy_with_softmax>softmax_with_cross_entropy", "Logits Label", "Softmax Loss"},
    {"sigmoid_cross_entropy_with_logits", "X Label ?pos_weight"},
    {"accuracy", "Out Indices Label", "Accuracy Correct Total"},

    // Images.
    {"conv2d depthwise_conv2d conv3d conv3d_transpose", "Input Filter", "Output"},
    {"conv2d_transpose depthwise_conv2d_transpose", "Input Filter output_size=", "Output"},
    {"pool2d pool3d", "X ksize=", "Out", "kernel_size>ksize"},
    {"max_pool2d_with_index", "X", "Out Mask", "kernel_size>ksize"},
    {"batch_norm sync_batch_norm>batch_norm", "X Mean Variance Scale Bias",
     "Y MeanOut=1 VarianceOut=2 SavedMean SavedVariance -", "data_format>data_layout"},
    {"group_norm", "X Scale Bias", "Y Mean Variance", "data_format>data_layout"},
    {"instance_norm", "X Scale Bias", "Y SavedMean SavedVariance"},
    {"affine_channel", "X Scale Bias"},
    {"lrn", "X", "Out MidOut"},
    {"nearest_interp>nearest_interp_v2 bilinear_interp>bilinear_interp_v2 "
     "bicubic_interp>bicubic_interp_v2",
     "X OutSize SizeTensor Scale", "Out", "data_format>data_layout"},
    {"linear_interp>linear_interp_v2 trilinear_interp>trilinear_interp_v2",
     "X OutSize SizeTensor Scale", "Out", "data_format>data_layout centre_lone_output=true"},
    {"grid_sample>grid_sampler", "X Grid", "Output"},
    {"affine_grid", "Theta output_shape=OutputShape", "Output"},

    // Detection.
    {"prior_box", "Input Image", "Boxes Variances"},
    {"box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox"},
    {"yolo_box", "X ImgSize", "Boxes Scores"},
    {"roi_align", "X ROIs RoisNum"},
    {"multiclass_nms3", "BBoxes Scores RoisNum", "Out Index NmsRoisNum"},
    {"matrix_nms", "BBoxes Scores", "Out Index RoisNum"},
    {"generate_proposals>generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances",
     "RpnRois RpnRoiProbs RpnRoisNum", "pre_nms_top_n>pre_nms_topN post_nms_top_n>post_nms_topN"},
    {"distribute_fpn_proposals", "FpnRois RoisNum", "MultiFpnRois MultiLevelRoIsNum RestoreIndex"},
    {"deformable_conv", "Input Offset Filter Mask", "Output"},
    {"nms", "Boxes", "KeepBoxesIdxs", "threshold>iou_threshold"},

    // Sequences.
    {"rnn", "Input PreState WeightList SequenceLength -", "Out DropoutState State Reserve"},
    {"gru", "Input H0 Weight Bias", "BatchGate BatchResetHiddenPrev BatchHidden Hidden"},
    {"gru_unit", "Input HiddenPrev Weight Bias", "Gate ResetHiddenPrev Hidden"},
    {"lstm", "Input H0 C0 Weight Bias", "Hidden Cell BatchGate BatchCellPreAct"},
    {"viterbi_decode", "Input Transition Length", "Scores Path"},
    {"crf_decoding", "Emission Transition Label Length", "ViterbiPath"},
    {"ctc_align", "Input InputLength", "Output OutputLength"},
    {"edit_distance", "Hyps Refs HypsLength RefsLength", "SequenceNum Out"},
    {"chunk_eval", "Inference Label SeqLength",
     "Precision Recall F1-Score NumInferChunks NumLabelChunks NumCorrectChunks"},
    {"sequence_mask", "X maxlen=MaxLenTensor", "Y", "max_len>maxlen"},
    {"sequence_pool", "X", "Out MaxIndex"},
    {"sequence_conv", "X PaddingData Filter", "Out",
     "context_length>contextLength context_start>contextStart context_stride>contextStride "
     "padding_trainable>paddingTrainable"},
    {"sequence_softmax"},
    {"sequence_expand lod_reset im2sequence", "X Y"},
    {"row_conv", "X Filter"},
    {"fusion_gru", "X H0 WeightX WeightH Bias", "- - - - Hidden"},
    {"fusion_lstm", "X WeightX WeightH Bias H0 C0", "Hidden Cell - - - - - - -"},
    {"fusion_seqconv_eltadd_relu", "X Filter Bias", "Out -",
     "context_length>contextLength context_start>contextStart context_stride>contextStride"},
    {"fusion_seqpool_concat"},
};
// clang-format on

}  // namespace

absl::Span<const Rule> Rules() { return kRules; }

}  // namespace lode::pir
