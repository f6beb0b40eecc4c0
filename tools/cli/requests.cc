#include "tools/cli/requests.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "framework/io/load_limits.h"
#include "framework/io/model_files.h"
#include "tools/cli/formats/npy.h"
#include "tools/cli/formats/text.h"
#include "tools/cli/input.h"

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

// Whether the value of a --feed is the name of a file, and not JSON.
bool NamesFile(const std::string& value, const absl::StatusOr<Json>& json) {
  return !json.ok() && (PathExists(value) || value.find_first_of("[{") == std::string::npos);
}

}  // namespace

std::string PathOfInput(const std::string& input) { return input == "-" ? "/dev/stdin" : input; }

absl::StatusOr<const VarDesc*> FindFeed(const Program& program, std::string_view name) {
  if (const VarDesc* var = program.FindVar(name)) return var;
  constexpr size_t kShown = 12;
  const absl::Span<const std::string> feeds = program.feeds;
  LODE_REQUIRE(!feeds.empty(), "feed '", name, "': the program has no such variable");
  return Invalid("feed '", name, "': the model has no such input; it takes '",
                 absl::StrJoin(feeds.subspan(0, kShown), "', '"), "'",
                 feeds.size() > kShown ? " and more, which lode inspect lists" : "");
}

absl::StatusOr<TensorMap> FeedsOfRequest(Json request, const Program& program,
                                         const RequestFiles& files, int64_t max_size) {
  simdjson::dom::object given;
  LODE_REQUIRE(request["feeds"].get(given) == simdjson::SUCCESS,
               R"(a request is {"feeds": {NAME: TENSOR}}, but this is )", Excerpt(request));
  TensorMap feeds;
  int64_t room = max_size;
  for (const auto [name, json] : given) {
    LODE_ASSIGN_OR_RETURN(const VarDesc* var, FindFeed(program, name));
    const auto read = [&, &value = json] { return TensorFromJson(value, *var, files, room); };
    LODE_RETURN_IF_ERROR(AddFeed(name, UnlessOutOfMemory(read), feeds, room));
  }
  return feeds;
}

Requests::Requests(const Flags& flags, const Program& program, const Plan* plan)
    : flags_(flags), program_(program) {
  if (flags.input.empty()) return;
  files_ = RequestFiles(flags.input);
  status_ = Open(plan);
}

absl::Status Requests::Open(const Plan* plan) {
  Input input;
  if (plan != nullptr) {
    LODE_ASSIGN_OR_RETURN(input, OpenInput(flags_.inputs, flags_, program_, plan->feeds(),
                                           {.size = flags_.rows_in_request,
                                            .pin_memory = plan->uses_gpu(),
                                            .serves = true}));
  }
  if (input.dataset != nullptr) {
    dataset_ = input.dataset;
    pass_.emplace(dataset_);
    return absl::OkStatus();
  }
  LODE_REQUIRE(flags_.rows_in_request == 1,
               "--batch joins the rows of data files, but a request in JSON is a batch already");
  LODE_ASSIGN_OR_RETURN(archive_, Archive::Open(flags_.input, flags_.max_request_size));
  if (archive_) return absl::OkStatus();
  return reader_.Open(flags_.input, flags_.max_request_size, input.pipe.get());
}

bool Requests::Next(absl::FunctionRef<void()> before_waiting) {
  if (!status_.ok()) return false;
  if (are_rows()) {
    if (!pass_->IsReady()) before_waiting();
    rows_ = pass_->Next();
    if (rows_ && rows_->rows.empty()) status_ = rows_->feeds.status();
    return rows_ && status_.ok();
  }
  if (!is_json()) return !std::exchange(lone_request_taken_, true);
  const auto next = reader_.Next(before_waiting);
  status_ = next.status();
  const std::optional<RequestReader::Request> request = next.value_or(std::nullopt);
  if (!request) return false;
  request_ = *request;
  json_ = request_.text.ok() ? ParseJson(parser_, *request_.text) : request_.text.status();
  return true;
}

std::string Requests::Label() const {
  if (are_rows()) return rows_->feeds.ok() ? dataset_->Where(rows_->rows) : "";  // The error says.
  if (!is_json()) return flags_.input;
  std::string_view name;
  if (json_.ok() && (*json_)["name"].get(name) == simdjson::SUCCESS) return std::string(name);
  return PositionText(request_.line, request_.index_on_line);
}

absl::StatusOr<TensorMap> Requests::Feeds() {
  if (are_rows()) return rows_->feeds;
  if (archive_) return archive_->Feeds(program_, output_names());
  if (!is_json()) return FeedsOfFlags();
  LODE_RETURN_IF_ERROR(json_.status());
  return FeedsOfRequest(*json_, program_, files_, flags_.max_request_size);
}

std::vector<std::filesystem::path> Requests::Files() {
  std::vector<std::filesystem::path> files;
  const auto add = [&](Json tensor) {
    std::string_view name;
    if (tensor["file"].get(name) != simdjson::SUCCESS) return;
    if (const auto path = files_.Find(name); path.ok()) files.push_back(*path);
  };
  for (const std::string& flag : flags_.feeds) {
    const std::string value = NameAndValue(flag).second;
    const absl::StatusOr<Json> json = ParseJson(parser_, value);
    if (NamesFile(value, json)) files.emplace_back(value);
    if (json.ok()) add(*json);
  }
  if (simdjson::dom::object feeds;
      json_.ok() && (*json_)["feeds"].get(feeds) == simdjson::SUCCESS) {
    for (const auto [name, tensor] : feeds) add(tensor);
  }
  return files;
}

absl::StatusOr<Tolerances> Requests::AllowedError() const {
  // An operand is off by up to 1 part in 256 of itself in bf16, and of its whole row in int8. A
  // deep network compounds that.
  Tolerances tolerances = {.rms = flags_.precision == "int8"   ? 0.1
                                  : flags_.precision == "bf16" ? 0.05
                                                               : 0};
  if (!is_json()) return tolerances;
  LODE_RETURN_IF_ERROR(ReadTolerance(*json_, "atol", tolerances.atol));
  LODE_RETURN_IF_ERROR(ReadTolerance(*json_, "rtol", tolerances.rtol));
  LODE_RETURN_IF_ERROR(ReadTolerance(*json_, "rms", tolerances.rms));
  return tolerances;
}

absl::StatusOr<std::vector<Tensor>> Requests::Expected(const std::vector<Tensor>& outputs) {
  std::vector<Tensor> expected;
  if (archive_) {
    for (const Tensor& output : outputs) {
      const std::string& name = output_names()[expected.size()];
      LODE_ASSIGN_OR_RETURN(expected.emplace_back(), archive_->Expected(name, output));
    }
    return expected;
  }
  JsonList list;
  LODE_REQUIRE((*json_)["expect"].get(list) == simdjson::SUCCESS,
               "the request has no list \"expect\"; add one, or use --against-reference");
  LODE_REQUIRE(list.size() == outputs.size(), "\"expect\" has ", Counted(list.size(), "tensor"),
               ", but the model gives ", outputs.size());
  int64_t room = flags_.max_request_size;
  for (const Json json : list) {
    const Tensor& output = outputs[expected.size()];
    // An object has a shape of its own, which must be the output's exactly.
    const VarDesc like = {.dtype = output.dtype(),
                          .shape = json.is_object() ? Shape() : output.shape(),
                          .lod_level = output.lod().levels()};
    absl::StatusOr<Tensor> tensor = TensorFromJson(json, like, files_, room);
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
  Tensor tensor;
  if (NamesFile(value, json)) {
    LODE_ASSIGN_OR_RETURN(const Tensor array, ReadNpy(value, var.dtype, room));
    tensor = WithLastSizeOf(var.shape, array);
  } else {
    LODE_RETURN_IF_ERROR(json.status());
    LODE_ASSIGN_OR_RETURN(tensor, TensorFromJson(*json, like, files_, room));
  }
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
