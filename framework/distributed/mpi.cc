#include "framework/distributed/mpi.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "framework/base/status.h"

namespace lode {
namespace {

// The plug-ins to try. Only the right one can meet the other ranks, so a launcher leaves no choice.
std::vector<std::string> MpiCandidates() {
  if (dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD) != nullptr) return {"openmpi"};
  if (dlopen("libmpich.so.12", RTLD_LAZY | RTLD_NOLOAD) != nullptr) return {"mpich"};
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return {"openmpi"};
  if (std::getenv("PMI_SIZE") != nullptr && std::getenv("PMIX_RANK") == nullptr) return {"mpich"};
  return {"openmpi", "mpich"};
}

}  // namespace

absl::StatusOr<Mpi*> Mpi::Load() {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&MpiCandidates), &self);
  std::string reasons;
  for (const std::string& name : MpiCandidates()) {
    const auto path =
        std::filesystem::path(self.dli_fname).replace_filename(Cat("liblode_", name, ".so"));
    // Open MPI loads components of its own, which look for its symbols among the global ones.
    void* plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
    void* open = plugin != nullptr ? dlsym(plugin, kMpiPluginEntry) : nullptr;
    if (open != nullptr) return reinterpret_cast<Mpi* (*)()>(open)();
    reasons += Cat(reasons.empty() ? "" : "; ", dlerror());
  }
  return Error(absl::StatusCode::kUnavailable,
               "distributed training needs Open MPI or MPICH, and Lode's plug-in for it (", reasons,
               "). On Debian, install openmpi-bin and libopenmpi-dev, or mpich and libmpich-dev, "
               "and build Lode again");
}

}  // namespace lode
