#include "ops/transforms/distribution/buckets.h"

#include <utility>

#include "framework/builder/block_writer.h"
#include "ops/distributed/gradients.h"
#include "ops/layers/control_flow.h"

namespace lode::internal {
namespace {

// Enough that a message's latency is small beside its transfer, and little enough that the first
// layers' gradients need not wait for the last ones.
constexpr size_t kBucketBytes = 1 << 20;

struct Bucket {
  std::vector<Var> gradients;
  size_t bytes = 0;
  Var ticket;
};

}  // namespace

void AppendBucketSums(ProgramBuilder& builder, const std::map<std::string, Var>& sums) {
  const DeviceGuard on_host(builder, "cpu");
  BlockWriter writer(builder);
  std::vector<Bucket> started;
  Bucket open;
  const auto start = [&] {
    if (open.gradients.empty()) return;
    open.ticket = ops::StartAllReduce(open.gradients, static_cast<int>(started.size()));
    started.push_back(std::exchange(open, {}));
  };
  for (OpDesc& op : std::exchange(writer.program().blocks[0].ops, {})) {
    const auto out = op.outputs.find("Out");
    const bool fills =
        out != op.outputs.end() && out->second.size() == 1 && sums.contains(out->second[0]);
    const Var gradient = fills ? builder.Find(out->second[0]) : Var();
    writer.program().blocks[0].ops.push_back(std::move(op));
    if (!fills) continue;
    if (!open.gradients.empty() && open.gradients[0].dtype() != gradient.dtype()) start();
    open.gradients.push_back(gradient);
    open.bytes += gradient.shape().numel() * SizeOf(gradient.dtype());
    if (open.bytes >= kBucketBytes) start();
  }
  start();
  for (int i = 0; i < std::ssize(started); ++i) {
    const std::vector<Var>& own = started[i].gradients;
    const std::vector<Var> all = ops::FinishAllReduce(started[i].ticket, own, i, std::ssize(own));
    for (size_t k = 0; k < own.size(); ++k) Overwrite(sums.at(own[k].name()), all[k]);
  }
}

}  // namespace lode::internal
