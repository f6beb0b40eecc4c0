#include "tools/cli/requests.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "framework/io/load_limits.h"
#include "framework/io/model_files.h"
#include "tools/cli/formats/npy.h"
#include "tools/cli/formats/text.h"

namespace lode::cli {
namespace {

std::pair<std::string, std::string> NameAndValue(const std::string& flag) {
  const size_t split = flag.find('=');
  return {flag.substr(0, split), flag.substr(split + 1)};
}

absl::Status AddFeed(std::string_view name, absl::StatusOr<Tensor> tensor, TensorMap& feeds,
                     int64_t& room) {
  LODE_RETURN_IF_ERROR(InContext(tensor.status(), "feed '", name, "'"));
  room -= static_cast<int64_t>(tensor->byte_size());
  LODE_REQUIRE(feeds.emplace(name, *std::move(tensor)).second, "feed '", name, "' is given twice");
  return absl::OkStatus();
}

absl::Status ReadTolerance(Json line, const char* key, double& to) {
  const std::optional<Json> given = Member(line, key);
  LODE_REQUIRE(!given || (given->get(to) == simdjson::SUCCESS && to >= 0), "\"", key, "\" is ",
               Excerpt(*given), ", but must be a number from 0 up");
  return absl::OkStatus();
}

absl::StatusOr<const VarDesc*> FindFeed(const Program& program, std::string_view name) {
  if (const VarDesc* var = program.FindVar(name)) return var;
  constexpr size_t kShown = 12;
  const absl::Span<const std::string> feeds = program.feeds;
  LODE_REQUIRE(!feeds.empty(), "feed '", name, "': the program has no such variable");
  return Invalid("feed '", name, "': the model has no such input; it takes '",
                 absl::StrJoin(feeds.subspan(0, kShown), "', '"), "'",
                 feeds.size() > kShown ? " and more, which lode inspect lists" : "");
}

}  // namespace

std::filesystem::path FolderOfRequests(const std::filesystem::path& file) {
  const std::filesystem::path folder = file.parent_path();
  return folder == "/dev" || folder == "/dev/fd" ? "" : folder;  // A pipe has none of its own.
}

absl::StatusOr<TensorMap> FeedsOfRequest(Json request, const Program& program,
                                         const std::filesystem::path& folder, int64_t max_size) {
  simdjson::dom::object given;
  LODE_REQUIRE(request["feeds"].get(given) == simdjson::SUCCESS,
               R"(a request is {"feeds": {NAME: TENSOR}} on one line, but this is )",
               Excerpt(request));
  TensorMap feeds;
  int64_t room = max_size;
  for (const auto [name, json] : given) {
    LODE_ASSIGN_OR_RETURN(const VarDesc* var, FindFeed(program, name));
    const auto read = [&, &value = json] { return TensorFromJson(value, *var, folder, room); };
    LODE_RETURN_IF_ERROR(AddFeed(name, UnlessOutOfMemory(read), feeds, room));
  }
  return feeds;
}

Requests::Requests(const Flags& flags, const Program& program)
    : flags_(flags), program_(program), folder_(FolderOfRequests(flags.input)) {
  if (!flags.input.empty()) status_ = lines_.Open(flags.input, flags.max_request_size);
}

bool Requests::Next(absl::FunctionRef<void()> before_waiting) {
  if (flags_.input.empty()) return !std::exchange(flags_taken_, true);
  if (!status_.ok()) return false;
  const absl::StatusOr<std::optional<std::string_view>> text = lines_.Next(before_waiting);
  if (absl::IsResourceExhausted(text.status())) {  // Only this request fails.
    line_ = text.status();
    return true;
  }
  status_ = text.status();
  const std::optional<std::string_view> line = text.value_or(std::nullopt);
  if (line) line_ = ParseJson(parser_, *line);
  return line.has_value();
}

std::string Requests::Label() const {
  if (flags_.input.empty()) return "";
  std::string_view name;
  if (line_.ok() && (*line_)["name"].get(name) == simdjson::SUCCESS) return std::string(name);
  return "line " + std::to_string(lines_.line_number());
}

absl::StatusOr<TensorMap> Requests::Feeds() {
  if (flags_.input.empty()) return FeedsOfFlags();
  LODE_RETURN_IF_ERROR(line_.status());
  return FeedsOfRequest(*line_, program_, folder_, flags_.max_request_size);
}

absl::StatusOr<Tolerances> Requests::AllowedError() const {
  // Each operand is off by up to 1 part in 256, and a deep network compounds that.
  constexpr double kRmsOfBf16 = 0.05;
  Tolerances tolerances = {.rms = flags_.precision == "bf16" ? kRmsOfBf16 : 0};
  LODE_RETURN_IF_ERROR(ReadTolerance(*line_, "atol", tolerances.atol));
  LODE_RETURN_IF_ERROR(ReadTolerance(*line_, "rtol", tolerances.rtol));
  LODE_RETURN_IF_ERROR(ReadTolerance(*line_, "rms", tolerances.rms));
  return tolerances;
}

absl::StatusOr<std::vector<Tensor>> Requests::Expected(const std::vector<Tensor>& outputs) const {
  JsonList list;
  LODE_REQUIRE((*line_)["expect"].get(list) == simdjson::SUCCESS,
               "the request has no list \"expect\"; add one, or use --against-reference");
  LODE_REQUIRE(list.size() == outputs.size(), "\"expect\" has ", Counted(list.size(), "tensor"),
               ", but the model gives ", outputs.size());
  std::vector<Tensor> expected;
  int64_t room = flags_.max_request_size;
  for (const Json json : list) {
    const Tensor& output = outputs[expected.size()];
    const VarDesc like = {
        .dtype = output.dtype(), .shape = output.shape(), .lod_level = output.lod().levels()};
    absl::StatusOr<Tensor> tensor = TensorFromJson(json, like, folder_, room);
    LODE_RETURN_IF_ERROR(InContext(tensor.status(), "expected tensor ", expected.size()));
    room -= static_cast<int64_t>(tensor->byte_size());
    // It fits unless the shapes differ, which the comparison will say.
    if (json.is_object() && !Member(json, "lod")) tensor->SetLoD(output.lod()).IgnoreError();
    expected.push_back(*std::move(tensor));
  }
  return expected;
}

absl::StatusOr<TensorMap> Requests::FeedsOfFlags() {
  TensorMap feeds;
  int64_t room = flags_.max_request_size;
  for (const std::string& flag : flags_.feeds) {
    const auto [name, value] = NameAndValue(flag);
    LODE_ASSIGN_OR_RETURN(const VarDesc* var, FindFeed(program_, name));
    LODE_RETURN_IF_ERROR(AddFeed(name, FeedOfFlag(*var, value, room), feeds, room));
  }
  for (const std::string& flag : flags_.lods) {
    const std::string name = NameAndValue(flag).first;
    LODE_REQUIRE(feeds.contains(name), "--lod names '", name, "', but no --feed does");
  }
  return feeds;
}

absl::StatusOr<Tensor> Requests::FeedOfFlag(const VarDesc& var, const std::string& value,
                                            int64_t room) {
  LODE_ASSIGN_OR_RETURN(const LoD lod, LoDOfFlags(var.name));
  VarDesc like = var;
  if (!lod.empty()) like.lod_level = 0;  // The lists are then plain rows.
  const absl::StatusOr<Json> json = ParseJson(parser_, value);
  const bool is_file =
      !json.ok() && (PathExists(value) || value.find_first_of("[{") == std::string::npos);
  if (!is_file) LODE_RETURN_IF_ERROR(json.status());
  LODE_ASSIGN_OR_RETURN(Tensor tensor,
                        is_file ? ReadNpy(value, room) : TensorFromJson(*json, like, {}, room));
  if (!lod.empty()) LODE_RETURN_IF_ERROR(tensor.SetLoD(lod));
  return tensor;
}

// Each flag for the feed adds its levels, outermost first.
absl::StatusOr<LoD> Requests::LoDOfFlags(const std::string& name) {
  LoD::Levels offsets;
  for (const std::string& flag : flags_.lods) {
    const auto [feed, value] = NameAndValue(flag);
    if (feed != name) continue;
    const absl::StatusOr<Json> json =
        ParseJson(parser_, value.starts_with('[') ? value : "[" + value + "]");
    LODE_REQUIRE(json.ok(), "--lod has '", value, "' in place of offsets such as 0,3,5");
    LODE_ASSIGN_OR_RETURN(const LoD::Levels levels, OffsetsFromJson(*json));
    offsets.insert(offsets.end(), levels.begin(), levels.end());
  }
  return LoD::FromOffsets(std::move(offsets));
}

void PrintRequestError(const std::string& label, const absl::Status& error) {
  PrintError(label.empty() ? error : InContext(error, label));
}

}  // namespace lode::cli
