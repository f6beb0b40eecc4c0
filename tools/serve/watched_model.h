// A model that follows its files.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "tools/cli/commands.h"
#include "tools/serve/loaded_model.h"
#include "tools/serve/metrics.h"

namespace lode::serve {

class WatchedModel {
 public:
  // `argument` is a path, or NAME=PATH.
  WatchedModel(const std::string& argument, const cli::Flags& flags, Metrics& metrics);

  const std::string& name() const { return name_; }
  // Any thread may ask. A request keeps the version that it began with.
  std::shared_ptr<const LoadedModel> current() const;

  absl::Status Open();
  // Takes up the changes that have stayed as they are since the last call. A failure is logged, and
  // leaves the model as it was.
  void Poll();

 private:
  // By path, what changes whenever a file does.
  using Stamps = std::map<std::filesystem::path, std::string>;

  Stamps ModelFiles() const;
  Stamps DeltaFiles() const;
  absl::Status Load();
  void ApplyDeltas(const LoadedModel& model, const Stamps& deltas);

  std::string name_;
  std::string path_;
  const cli::Flags& flags_;
  Metrics& metrics_;

  Program program_;  // The last that could be read. It says which files hold the weights.
  Stamps seen_files_;
  Stamps seen_deltas_;
  Stamps tried_files_;
  Stamps tried_deltas_;
  std::set<std::string> applied_;  // The stamps of deltas.
  std::set<std::string> refused_;
  std::weak_ptr<const LoadedModel> replaced_;
  bool must_trim_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<const LoadedModel> current_;
};

using Models = std::map<std::string, std::unique_ptr<WatchedModel>, std::less<>>;

}  // namespace lode::serve
