// Data files, text ids and metrics.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/data/dataset.h"

namespace lode::python {
namespace {

template <class T>
using Elements = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Texts as Arrow lays them out: one after another, between offsets.
Tensor HashTexts(const Elements<int64_t>& offsets, const Elements<uint8_t>& bytes) {
  const int64_t count = std::max<int64_t>(static_cast<int64_t>(offsets.size()) - 1, 0);
  return CheckWithoutGil([&]() -> absl::StatusOr<Tensor> {
    LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty({count}, DType::kInt64));
    const absl::Span<int64_t> keys = tensor.mutable_values<int64_t>();
    const auto* text = reinterpret_cast<const char*>(bytes.data());
    for (int64_t i = 0; i < count; ++i) {
      const int64_t begin = offsets.data()[i];
      const int64_t end = offsets.data()[i + 1];
      LODE_REQUIRE(0 <= begin && begin <= end && std::cmp_less_equal(end, bytes.size()),
                   "the offsets of text ", i, " lie outside its column");
      keys[i] = HashId({text + begin, static_cast<size_t>(end - begin)});
    }
    return tensor;
  });
}

struct OpenedDataset {
  std::shared_ptr<const data::Dataset> dataset;
};

std::optional<TensorMap> NextFeeds(data::Pass& pass) {
  PyThreadState* thread = PyThreadState_Get();
  const auto was_interrupted = [thread] {
    SleepIfExiting([&] { PyEval_RestoreThread(thread); });
    const bool raised = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    return raised;
  };
  std::optional<data::Batch> batch = WithoutGil([&] { return pass.Next(was_interrupted); });
  if (!batch) return std::nullopt;
  return Check(std::move(batch->feeds));
}

void BindDatasets(nb::module_& module) {
  nb::class_<data::ReadOptions>(module, "ReadOptions")
      .def(nb::init<>())
      .def_rw("format", &data::ReadOptions::format)
      .def_rw("separator", &data::ReadOptions::separator)
      .def_rw("columns", &data::ReadOptions::columns)
      .def_rw("skip_lines", &data::ReadOptions::skip_lines)
      .def_rw("missing", &data::ReadOptions::missing)
      .def_rw("quoting", &data::ReadOptions::quoting)
      .def_rw("decimal_comma", &data::ReadOptions::decimal_comma)
      .def_rw("filter", &data::ReadOptions::filter);
  nb::class_<data::Batching>(module, "Batching")
      .def(nb::init<>())
      .def_rw("size", &data::Batching::size)
      .def_rw("shuffle", &data::Batching::shuffle)
      .def_rw("seed", &data::Batching::seed)
      .def_rw("shuffle_buffer", &data::Batching::shuffle_buffer,
              nb::for_setter(nb::arg("rows").none()))
      .def_rw("share", &data::Batching::share)
      .def_rw("shares", &data::Batching::shares)
      .def_rw("pin_memory", &data::Batching::pin_memory);
  nb::class_<data::Pass>(module, "Pass").def("next", NextFeeds);
  nb::class_<OpenedDataset>(module, "Dataset")
      .def_static("open",
                  [](const Names& paths, const std::vector<VarDesc>& inputs, const Names& declared,
                     const data::ReadOptions& options, const data::Batching& batching) {
                    const data::RowSpec spec = Check(data::MakeRowSpec(options, inputs, declared));
                    return OpenedDataset{CheckWithoutGil(
                        [&] { return data::Dataset::Open(paths, spec, batching); })};
                  })
      .def("is_stale", [](const OpenedDataset& opened) { return opened.dataset->IsIndexStale(); })
      .def("read", [](const OpenedDataset& opened, int64_t epoch) {
        return std::make_unique<data::Pass>(opened.dataset, epoch);
      });
}

}  // namespace

void BindData(nb::module_& module) {
  BindDatasets(module);
  module.def("hash_texts", HashTexts);
  module.def("hashed_input", [](ProgramBuilder& b, const std::string& name, const Sizes& shape,
                                int lod_level) { b.HashedInput(name, Shape(shape), lod_level); });
  module.def("auc", [](ProgramBuilder& b, const std::string& scores, const std::string& labels,
                       int thresholds, int slide_steps, const std::string& positives,
                       const std::string& negatives, const std::string& weight) {
    const metric::AucOptions options = {thresholds, slide_steps, positives, negatives,
                                        weight.empty() ? Var() : Named(b, weight)};
    return metric::Auc(Named(b, scores), Named(b, labels), options).name();
  });
  // One op that writes the sum back, so that it adds up in any program that gives the sum.
  module.def("add_to", [](ProgramBuilder& b, const std::string& sum, const std::string& term) {
    if (ops::ElementwiseAdd(Named(b, term), Named(b, sum)).valid())
      internal::BlockWriter(b).LastOp().outputs["Out"] = {sum};
  });
}

}  // namespace lode::python
