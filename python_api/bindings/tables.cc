// Keyed tables, their exports and deltas.
#include "bindings.h"
#include "framework/analysis/keyed_tables.h"

namespace lode::python {
namespace {

void BindSparseEmbedding(nb::module_& module) {
  nb::class_<nn::CountFilterEntry>(module, "CountFilterEntry").def(nb::init<int64_t>());
  nb::class_<nn::ProbabilityEntry>(module, "ProbabilityEntry").def(nb::init<float>());
  nb::class_<nn::ShowClickEntry>(module, "ShowClickEntry")
      .def(nb::init<std::string, std::string, float>());
  using Count = std::optional<int64_t>;
  module.def(
      "sparse_embedding",
      [](ProgramBuilder& b, const std::string& ids, int64_t rows, int64_t width,
         const ParameterOptions& weight, bool is_test, Count padding, const nn::Entry& entry,
         Count max_rows, Count max_bytes) {
        return nn::SparseEmbedding(Named(b, ids), width,
                                   {padding, entry, max_rows, max_bytes, weight, rows, is_test})
            .name();
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
      nb::arg().none(), nb::arg().none(), nb::arg().none());
}

}  // namespace

void BindTables(nb::module_& module) {
  using Path = std::filesystem::path;
  BindSparseEmbedding(module);
  module.def("has_keyed_tables", [](const ProgramBuilder& builder) {
    return !internal::KeyedTables(builder.program()).empty();
  });
  module.def("is_keyed_table", IsKeyedTable);
  module.def("table_stats", [](const Tensor& table) {
    const TableStats stats = Check(StatsOfTable(table));
    return std::tuple(stats.rows, stats.waiting, stats.bytes,
                      std::string(RowFormatName(stats.format)));
  });
  module.def("table_rows", [](const Tensor& table) {
    TableRows rows = CheckWithoutGil([&] { return ReadTableRows(table); });
    return std::pair(std::move(rows.keys), std::move(rows.values));
  });
  module.def("with_table_rows", [](const Tensor& table, const Tensor& keys, const Tensor& values) {
    return CheckWithoutGil([&] { return WithTableRows(table, {keys, values}); });
  });
  module.def("save_packed",
             [](const Path& prefix, const ProgramBuilder& builder, const Scope& scope,
                const Names& feeds, const Names& fetches, const std::string& rows) {
               const RowFormat format = Check(ParseRowFormat(rows));
               const Program program = Check(ForInference(builder.program(), feeds, fetches));
               const Model model = CheckWithoutGil([&] {
                 return PackTables({program, scope.tensors()}, format);
               });
               CheckWithoutGil([&] { return SaveModel(prefix, model.program, model.weights); });
             });
  module.def("save_delta", [](const Path& path, const Scope& scope, const Path& since) {
    const DeltaStats stats =
        CheckWithoutGil([&] { return SaveDelta(path, scope.tensors(), since); });
    return std::tuple(stats.rows, stats.tensors, stats.bytes);
  });
  module.def("apply_delta", [](const Path& path, Scope& scope) {
    CheckWithoutGil([&] { return ApplyDelta(path, scope); });
  });
}

}  // namespace lode::python
