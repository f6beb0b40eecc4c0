// The job that this process is a rank of.
#include "bindings.h"
#include "framework/distributed/communicator.h"

namespace lode::python {

Rank OwnRank() {
  const absl::StatusOr<Communicator*> job = Communicator::Get();
  return job.ok() ? (*job)->rank() : Rank();
}

void BindDistributed(nb::module_& module) {
  module.def("join_job", [] { CheckWithoutGil(JoinJob); });
  module.def("job_rank", [] {
    const Rank rank = OwnRank();
    return Communicator::Get().ok() ? std::optional(std::pair(rank.index, rank.count))
                                    : std::nullopt;
  });
  module.def("distribute", [](const ProgramBuilder& builder, bool startup) {
    const Program& main = builder.program();
    return std::make_unique<ProgramBuilder>(
        Check(startup ? DistributeStartup(builder.startup(), main, OwnRank())
                      : Distribute(main, OwnRank())));
  });
  module.def("bytes_sent", [] {
    const absl::StatusOr<Communicator*> job = Communicator::Get();
    return job.ok() ? (*job)->bytes_sent() : 0;
  });
}

}  // namespace lode::python
