// Joining requests, and splitting their results.
#include "bindings.h"
#include "framework/base/status.h"

namespace lode::python {

void BindBatching(nb::module_& module) {
  using Requests = std::vector<TensorMap>;
  using Results = Batcher::Results;
  nb::class_<JoinedBatch>(module, "JoinedBatch").def_ro("feeds", &JoinedBatch::feeds);
  nb::class_<Batcher>(module, "Batcher")
      .def_static("of",
                  [](const ProgramBuilder& builder, const Names& fetch) {
                    return Check(Batcher::For(builder.program(), fetch));
                  })
      .def("builder",
           [](const Batcher& batcher) {
             return std::make_unique<ProgramBuilder>(batcher.program());
           })
      .def("key",
           [](const Batcher& batcher, const TensorMap& request) -> std::optional<nb::bytes> {
             const std::optional<std::string> key = batcher.KeyOf(request);
             if (!key) return std::nullopt;
             return nb::bytes(key->data(), key->size());
           })
      .def("join",
           [](const Batcher& batcher, const Requests& requests, const Plan& plan) {
             return CheckWithoutGil([&] { return batcher.Join(requests, plan.uses_gpu()); });
           })
      .def("split",
           [](const Batcher& batcher, const JoinedBatch& batch, const Results& results) {
             return CheckWithoutGil([&] { return batcher.Split(batch, results); });
           })
      // Gives each request its results, or the message of its error.
      .def("run",
           [](const Batcher& batcher, const Requests& requests, const Plan& plan, Scope& scope) {
             const auto run = [&](const TensorMap& feeds) { return plan.Run(scope, feeds); };
             std::vector<std::variant<Results, std::string>> outcomes;
             for (absl::StatusOr<Results>& outcome : WithoutGil([&] {
                    return batcher.Run(requests, run, {.pin_memory = plan.uses_gpu()});
                  })) {
               if (outcome.ok()) {
                 outcomes.emplace_back(*std::move(outcome));
               } else {
                 outcomes.emplace_back(Cat(outcome.status().message()));
               }
             }
             return outcomes;
           });
}

}  // namespace lode::python
