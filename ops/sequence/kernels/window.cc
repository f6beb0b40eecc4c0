#include <climits>

#include "framework/base/parallel.h"
#include "framework/op/convert.h"
#include "ops/sequence/kernels/window.h"

namespace lode::kernels {
namespace {

// Bounding an attribute keeps the arithmetic on it from overflowing.
absl::Status CheckWindowAttr(const char* name, absl::Span<const int64_t> values, size_t count,
                             int64_t least) {
  LODE_REQUIRE(values.size() == count, name, " has ", values.size(), " entries, but needs ", count);
  for (const int64_t value : values) {
    LODE_REQUIRE(value >= least && value <= INT_MAX, name, " has the value ", value,
                 ", but must be from ", least, " to ", INT_MAX);
  }
  return absl::OkStatus();
}

// Gives `out` the shape of all the windows, one in each row.
absl::Status InferWindows(const Operand& x, const SequenceWindow& window, int64_t filter_rows,
                          Operand& out) {
  LODE_RETURN_IF_ERROR(CheckRank("X", x, 2));
  LODE_RETURN_IF_ERROR(CheckWindowAttr("contextLength", {window.length}, 1, 1));
  LODE_RETURN_IF_ERROR(CheckWindowAttr("contextStart", {window.start}, 1, INT_MIN));
  out.ShapeLike(x);
  out.shape[1] = MultiplySizes(window.length, x.shape[1]);
  LODE_REQUIRE(Compatible(filter_rows, out.shape[1]), "input Filter has ", filter_rows,
               " rows, but needs contextLength times X's width, ", out.shape[1]);
  if (window.padding == nullptr) return absl::OkStatus();
  return CheckShape("PaddingData", *window.padding,
                    {window.rows_before() + window.rows_after(), x.shape[1]});
}

}  // namespace

absl::Status Infer(const SequenceConvArgs& op) {
  LODE_REQUIRE(!op.attrs.padding_trainable || op.padding_data != nullptr,
               "paddingTrainable is set, but there is no PaddingData; give it, or clear the flag");
  LODE_RETURN_IF_ERROR(CheckRank("Filter", op.filter, 2));
  LODE_RETURN_IF_ERROR(InferWindows(op.x, SequenceWindow::Of(op), op.filter.rows(), op.out));
  op.out.shape[1] = op.filter.shape[1];
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceConvArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const int64_t columns = op.out.shape[1];
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const WindowReader<T> windows(op.x, SequenceWindow::Of(op), Side::kHost);
    std::fill_n(op.out.as<T>(), op.out.numel(), 0);
    for (int64_t s = 0; s < windows.sequences.count; ++s) {
      for (int64_t step = 0; step < windows.sequences.Length(s); ++step) {
        T* out = op.out.as<T>() + windows.sequences.Row(s, step) * columns;
        for (int64_t i = 0; i < op.filter.rows(); ++i) {
          const T* row = windows.Row(s, step, i / windows.width);
          const T x = row != nullptr ? row[i % windows.width] : 0;
          for (int64_t j = 0; j < columns; ++j) out[j] += x * op.filter.as<T>()[i * columns + j];
        }
      }
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const SequenceWindowsArgs& op) {
  return InferWindows(op.x, SequenceWindow::Of(op), op.attrs.filter_rows, op.out);
}

absl::Status RunCpu(const SequenceWindowsArgs& op) {
  const WindowReader<float> windows(op.x, SequenceWindow::Of(op), Side::kHost);
  const Sequences& sequences = windows.sequences;
  if (op.out.numel() == 0) return absl::OkStatus();
  ParallelRanges(sequences.count, op.out.numel() / sequences.count,
                 [&](int64_t s, int64_t end) { windows.Gather(s, end, op.out.as<float>()); });
  return absl::OkStatus();
}

absl::Status Infer(const RowConvArgs& op) {
  LODE_REQUIRE(op.x.rank() == 3 || (op.x.rank() == 2 && !op.x.lod.empty()), "input X has shape ",
               op.x.shape, ", but must be [rows, width] with a LoD, or [sequences, steps, width]");
  LODE_RETURN_IF_ERROR(CheckShape("Filter", op.filter, {kUnknown, op.x.shape.back()}));
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const RowConvArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const Sequences sequences = RowConvSequences(op.x, Side::kHost);
  const int64_t width = op.x.shape.back();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t s = 0; s < sequences.count; ++s) {
      for (int64_t step = 0; step < sequences.Length(s); ++step) {
        const int64_t first = sequences.Row(s, step) * width;
        for (int64_t i = 0; i < width; ++i) {
          op.out.as<T>()[first + i] =
              LookAhead(op.x.as<T>() + first + i, sequences.Length(s) - step, op.filter.as<T>() + i,
                        op.filter.rows(), width);
        }
      }
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const SequenceEnumerateArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneValueEach("X", op.x, op.x.rows(), "row"));
  LODE_RETURN_IF_ERROR(CheckWindowAttr("win_size", {op.attrs.win_size}, 1, 1));
  op.out.shape = {op.x.rows(), op.attrs.win_size};
  op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceEnumerateArgs& op) {
  const absl::Span<const int64_t> offsets = op.x.lod.innermost();
  VisitIndex(op.x.dtype, [&]<class T>(T) {
    T* out = op.out.as<T>();
    for (size_t s = 0; s + 1 < offsets.size(); ++s) {
      for (int64_t row = offsets[s]; row < offsets[s + 1]; ++row) {
        for (int64_t i = row; i < row + op.attrs.win_size; ++i) {
          *out++ = i < offsets[s + 1] ? op.x.as<T>()[i] : static_cast<T>(op.attrs.pad_value);
        }
      }
    }
  });
  return absl::OkStatus();
}

int64_t PatchesAlong(const Im2SequenceArgs& op, int64_t image, int axis) {
  const Im2SequenceAttrs& attrs = op.attrs;
  int64_t size = op.x.shape[2 + axis];
  if (op.y != nullptr) {
    const int64_t stated = ElementAs<int32_t>(*op.y, 2 * image + axis);
    size = std::min(size, (stated + attrs.out_stride[axis] - 1) / attrs.out_stride[axis]);
  }
  const int64_t spare =
      size + attrs.paddings[axis] + attrs.paddings[2 + axis] - attrs.kernels[axis];
  return spare < 0 ? 0 : spare / attrs.strides[axis] + 1;
}

absl::Status Infer(const Im2SequenceArgs& op) {
  const Im2SequenceAttrs& attrs = op.attrs;
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 4));
  LODE_RETURN_IF_ERROR(CheckWindowAttr("kernels", attrs.kernels, 2, 1));
  LODE_RETURN_IF_ERROR(CheckWindowAttr("strides", attrs.strides, 2, 1));
  LODE_RETURN_IF_ERROR(CheckWindowAttr("paddings", attrs.paddings, 4, 0));
  if (op.y != nullptr) {
    LODE_RETURN_IF_ERROR(CheckWindowAttr("out_stride", attrs.out_stride, 2, 1));
    LODE_RETURN_IF_ERROR(CheckShape("Y", *op.y, {op.x.rows(), 2}));
  }
  op.out.shape = {kUnknown, MultiplySizes(op.x.shape[1], attrs.kernels[0] * attrs.kernels[1])};
  if (!op.x.shape.known() || (op.y != nullptr && op.y->data == nullptr)) {
    return LeaveRowsUnknown(op.out, 1);
  }
  LODE_RETURN_IF_ERROR(ByteSize(op.x.dtype, op.x.shape).status());  // Bounds the sums of sizes.
  LODE_RETURN_IF_ERROR(CheckSequenceCount(op.x.rows(), "images"));
  std::vector<int64_t>& offsets = op.out.NewLoD(1)[0];
  for (int64_t image = 0; image < op.x.rows(); ++image) {
    const int64_t patches = MultiplySizes(PatchesAlong(op, image, 0), PatchesAlong(op, image, 1));
    LODE_REQUIRE(patches > 0, "a kernel of ", attrs.kernels[0], " x ", attrs.kernels[1],
                 " does not fit image ", image, " of ", op.x.shape, "; pad it or use a larger one");
    offsets.push_back(AddSizes(offsets.back(), patches));
  }
  op.out.shape[0] = offsets.back();
  return absl::OkStatus();
}

absl::Status RunCpu(const Im2SequenceArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const PatchReader patches(op);
  const Sequences images = Sequences::Ragged(op.out);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    T* out = op.out.as<T>();
    for (int64_t image = 0; image < images.count; ++image) {
      const int64_t across = PatchesAlong(op, image, 1);
      for (int64_t patch = 0; patch < images.Length(image); ++patch) {
        for (int64_t i = 0; i < op.out.shape[1]; ++i) {
          *out++ = patches.Value(op.x.as<T>(), image, patch, across, i);
        }
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
