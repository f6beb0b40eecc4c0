// The half of protocol.h that reads what clients send.
#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <utility>

#include "framework/base/status.h"
#include "framework/data/text_ids.h"
#include "tools/cli/formats/json_tensor.h"
#include "tools/cli/requests.h"
#include "tools/serve/protocol.h"

namespace lode::serve {
namespace {

using cli::Excerpt;
using cli::Json;
using cli::JsonList;
using cli::Member;

// A parser keeps the memory of its largest text, so only the one for small texts is kept.
template <class Read>
absl::StatusOr<Inference> WithJson(std::string_view text, const Read& read) {
  constexpr size_t kSmall = 65'536;
  thread_local simdjson::dom::parser kept;
  simdjson::dom::parser fresh;
  LODE_REQUIRE(!text.empty(), "the request has no JSON");
  LODE_ASSIGN_OR_RETURN(const Json json,
                        cli::ParseJson(text.size() <= kSmall ? kept : fresh, text));
  return read(json);
}

template <class T>
absl::StatusOr<std::optional<T>> Optional(std::optional<Json> object, const char* key,
                                          const char* expected) {
  const std::optional<Json> member = object ? Member(*object, key) : std::nullopt;
  if (!member) return std::optional<T>();
  T value = {};
  LODE_REQUIRE(member->get(value) == simdjson::SUCCESS, "\"", key, "\" is ", Excerpt(*member),
               ", but must be ", expected);
  return std::optional<T>(value);
}

template <class T>
absl::StatusOr<T> Required(Json object, const char* key, const char* expected) {
  LODE_ASSIGN_OR_RETURN(const std::optional<T> value, Optional<T>(object, key, expected));
  LODE_REQUIRE(value, Excerpt(object), " lacks \"", key, "\", which must be ", expected);
  return *value;
}

// To pass over these would give the client something other than it asked for.
absl::StatusOr<std::optional<Json>> ParametersOf(Json object) {
  const std::optional<Json> parameters = Member(object, "parameters");
  if (!parameters) return parameters;
  LODE_REQUIRE(parameters->is_object(), "\"parameters\" is ", Excerpt(*parameters),
               ", but must be an object");
  for (const char* unknown : {"shared_memory_region", "classification", "sequence_id"}) {
    LODE_REQUIRE(!Member(*parameters, unknown), "the server lacks the extension that \"", unknown,
                 "\" belongs to; leave it out");
  }
  return parameters;
}

// Each has four bytes of length first.
absl::StatusOr<Tensor> KeysOfTexts(std::string_view bytes, const Shape& shape) {
  std::vector<int64_t> keys;
  while (!bytes.empty()) {
    uint32_t length = 0;
    if (bytes.size() >= sizeof length) std::memcpy(&length, bytes.data(), sizeof length);
    LODE_REQUIRE(bytes.size() >= sizeof length + length, "text ", keys.size(),
                 " runs past \"binary_data_size\"");
    keys.push_back(HashId(bytes.substr(sizeof length, length)));
    bytes.remove_prefix(sizeof length + length);
  }
  LODE_REQUIRE(std::ssize(keys) == shape.numel(), "shape ", shape, " takes ", shape.numel(),
               " texts, but there are ", keys.size());
  return Tensor::FromValues<int64_t>(shape, keys);
}

absl::StatusOr<Tensor> TensorOfBytes(std::string_view bytes, const VarDesc& like) {
  if (like.input_kind == InputKind::kText) return KeysOfTexts(bytes, like.shape);
  const auto is_bool = [](char byte) { return byte == 0 || byte == 1; };
  LODE_REQUIRE(like.dtype != DType::kBool || std::ranges::all_of(bytes, is_bool),
               "each byte of a BOOL must be 0 or 1");
  return Tensor::FromBytes(like.dtype, like.shape, bytes.data(), bytes.size());
}

// Takes the input's bytes, if it has any, from the start of `binary`.
absl::StatusOr<Tensor> ReadValues(Json input, VarDesc like, std::string_view& binary) {
  LODE_ASSIGN_OR_RETURN(const JsonList sizes, Required<JsonList>(input, "shape", "a list"));
  like.shape = {};
  for (const Json entry : sizes) {
    int64_t size = 0;
    LODE_REQUIRE(entry.get(size) == simdjson::SUCCESS && size >= 0, "\"shape\" has ",
                 Excerpt(entry), " in place of a size");
    like.shape.Append(size);
  }
  LODE_RETURN_IF_ERROR(ByteSize(like.dtype, like.shape).status());
  LODE_ASSIGN_OR_RETURN(const std::optional<Json> parameters, ParametersOf(input));
  LODE_ASSIGN_OR_RETURN(const std::optional<uint64_t> size,
                        Optional<uint64_t>(parameters, "binary_data_size", "a number of bytes"));
  LODE_ASSIGN_OR_RETURN(const std::optional<JsonList> data,
                        Optional<JsonList>(input, "data", "a list"));
  LODE_REQUIRE(size.has_value() != data.has_value(),
               R"(it needs either "data" or the parameter "binary_data_size")");
  if (size) {
    LODE_REQUIRE(*size <= binary.size(), "\"binary_data_size\" is ", *size, ", but only ",
                 binary.size(), " bytes are left after the JSON, whose length the header ",
                 kJsonLengthHeader, " gives");
    const std::string_view bytes = binary.substr(0, *size);
    binary.remove_prefix(*size);
    return TensorOfBytes(bytes, like);
  }
  const Json values = *Member(input, "data");
  if (!data->at(0).is_array())
    return cli::TensorFromFlatList(values, like.dtype, like.shape, like.input_kind);
  like.lod_level = 0;
  LODE_ASSIGN_OR_RETURN(Tensor tensor, cli::TensorFromLists(values, like));
  LODE_REQUIRE(tensor.shape() == like.shape, "\"shape\" is ", like.shape,
               ", but the lists have the shape ", tensor.shape());
  return tensor;
}

// The levels follow one another, so a new one starts wherever the offsets fall back to 0.
absl::StatusOr<LoD> ReadOffsets(Json input, std::string_view datatype, std::string_view& binary) {
  LODE_REQUIRE(datatype == "INT64" || datatype == "INT32", "it is ", datatype,
               ", but offsets are INT64 or INT32");
  const DType dtype = datatype == "INT64" ? DType::kInt64 : DType::kInt32;
  LODE_ASSIGN_OR_RETURN(const Tensor offsets, ReadValues(input, {.dtype = dtype}, binary));
  LoD::Levels levels(1);
  for (int64_t i = 0; i < offsets.numel(); ++i) {
    const int64_t offset =
        dtype == DType::kInt64 ? offsets.values<int64_t>()[i] : offsets.values<int32_t>()[i];
    if (offset == 0 && i > 0 && levels.back().back() > 0) levels.emplace_back();
    LODE_REQUIRE(levels.size() <= LoD::kMaxLevels, "it has more than ", LoD::kMaxLevels, " levels");
    levels.back().push_back(offset);
  }
  return LoD::FromOffsets(std::move(levels));
}

absl::StatusOr<Tensor> ReadFeed(Json input, std::string_view datatype, const VarDesc& feed,
                                std::string_view& binary) {
  const std::string_view expected = DatatypeOf(feed.dtype, feed.input_kind);
  LODE_REQUIRE(
      datatype == expected || (datatype == "UINT64" && feed.input_kind == InputKind::kKeys),
      "it is ", datatype, ", but the model takes ", expected, "; convert it");
  LODE_ASSIGN_OR_RETURN(const Tensor values, ReadValues(input, feed, binary));
  return cli::WithLastSizeOf(feed.shape, values);
}

absl::StatusOr<TensorMap> ReadInputs(JsonList inputs, std::string_view binary,
                                     const Program& program) {
  TensorMap feeds;
  std::map<std::string, LoD> lods;
  for (const Json input : inputs) {
    LODE_ASSIGN_OR_RETURN(const auto name, Required<std::string_view>(input, "name", "text"));
    LODE_ASSIGN_OR_RETURN(const auto datatype,
                          Required<std::string_view>(input, "datatype", "text"));
    const bool is_lod = name.ends_with(kLodSuffix) && program.FindVar(name) == nullptr;
    LODE_ASSIGN_OR_RETURN(
        const VarDesc* feed,
        cli::FindFeed(program, name.substr(0, name.size() - (is_lod ? kLodSuffix.size() : 0))));
    LODE_REQUIRE(is_lod ? !lods.contains(feed->name) : !feeds.contains(name), "input '", name,
                 "' is given twice");
    const auto read = [&]() -> absl::Status {
      if (is_lod) {
        LODE_ASSIGN_OR_RETURN(lods[feed->name], ReadOffsets(input, datatype, binary));
      } else {
        LODE_ASSIGN_OR_RETURN(feeds[feed->name], ReadFeed(input, datatype, *feed, binary));
      }
      return absl::OkStatus();
    };
    LODE_RETURN_IF_ERROR(InContext(read(), "input '", name, "'"));
  }
  LODE_REQUIRE(binary.empty(), "the body has ", binary.size(),
               " bytes that no input's \"binary_data_size\" claims");
  for (const auto& [name, lod] : lods) {
    LODE_REQUIRE(feeds.contains(name), "input '", name, "' has offsets, but no values");
    LODE_RETURN_IF_ERROR(InContext(feeds[name].SetLoD(lod), "input '", name, kLodSuffix, "'"));
  }
  for (const auto& [name, feed] : feeds) {
    LODE_REQUIRE(!feed.lod().empty() || program.FindVar(name)->lod_level == 0, "input '", name,
                 "' holds sequences, so give its offsets as the input '", name, kLodSuffix,
                 "': [0, 3, 5] for lengths of 3 and 2");
  }
  return feeds;
}

absl::StatusOr<Wanted::Output> FindOutput(std::string_view name, const Interface& model) {
  std::string known;
  for (const bool offsets : {false, true}) {
    for (size_t i = 0; i < model.outputs.size(); ++i) {
      if (offsets && model.outputs[i].lod_level == 0) continue;
      const std::string own = model.outputs[i].name + std::string(offsets ? kLodSuffix : "");
      if (own == name) return Wanted::Output{i, offsets};
      known += (known.empty() ? "'" : ", '") + own + "'";
    }
  }
  return Invalid("the model has no output '", name, "'; it gives ", known);
}

absl::StatusOr<std::vector<Wanted::Output>> ReadOutputs(Json request, bool binary,
                                                        const Interface& model) {
  LODE_ASSIGN_OR_RETURN(const std::optional<JsonList> listed,
                        Optional<JsonList>(request, "outputs", "a list"));
  std::vector<Wanted::Output> outputs;
  if (!listed || listed->size() == 0) {
    for (size_t i = 0; i < model.outputs.size(); ++i) {
      for (const bool offsets : {false, true}) outputs.push_back({i, offsets, binary});
    }
    return outputs;
  }
  for (const Json entry : *listed) {
    LODE_ASSIGN_OR_RETURN(const auto name, Required<std::string_view>(entry, "name", "text"));
    LODE_ASSIGN_OR_RETURN(Wanted::Output output, FindOutput(name, model));
    LODE_ASSIGN_OR_RETURN(const std::optional<Json> parameters, ParametersOf(entry));
    LODE_ASSIGN_OR_RETURN(const std::optional<bool> own,
                          Optional<bool>(parameters, "binary_data", "true or false"));
    output.binary = own.value_or(binary);
    for (const Wanted::Output& earlier : outputs) {
      LODE_REQUIRE(earlier.index != output.index || earlier.offsets != output.offsets, "output '",
                   name, "' is asked for twice");
    }
    outputs.push_back(output);
  }
  return outputs;
}

absl::Status CheckFeeds(const TensorMap& feeds, const Interface& model) {
  // An empty tensor costs its sender nothing, but a sum along its empty axis has all its rows.
  constexpr double kMostEmptyRows = 1 << 24;
  for (const VarDesc& input : model.inputs) {
    const auto feed = feeds.find(input.name);
    LODE_REQUIRE(feed != feeds.end(), "input '", input.name, "' (", input, ") is missing");
    double rows = 1;
    for (const int64_t size : feed->second.shape()) rows *= std::max<double>(size, 1);
    LODE_REQUIRE(feed->second.numel() > 0 || rows <= kMostEmptyRows, "input '", input.name,
                 "' is empty, but has the shape ", feed->second.shape(), "; give it smaller sizes");
  }
  return absl::OkStatus();
}

absl::StatusOr<Inference> ReadInference(Json request, std::string_view binary,
                                        const Interface& model) {
  LODE_REQUIRE(Member(request, "inputs") || !Member(request, "feeds"),
               "a request with \"feeds\" goes to /models/", model.name, "/run");
  Inference inference;
  LODE_ASSIGN_OR_RETURN(const JsonList inputs, Required<JsonList>(request, "inputs", "a list"));
  LODE_ASSIGN_OR_RETURN(inference.feeds, ReadInputs(inputs, binary, model.program));
  LODE_RETURN_IF_ERROR(CheckFeeds(inference.feeds, model));
  LODE_ASSIGN_OR_RETURN(inference.wanted.id, Optional<std::string_view>(request, "id", "text"));
  LODE_ASSIGN_OR_RETURN(const std::optional<Json> parameters, ParametersOf(request));
  LODE_ASSIGN_OR_RETURN(const std::optional<bool> all_binary,
                        Optional<bool>(parameters, "binary_data_output", "true or false"));
  LODE_ASSIGN_OR_RETURN(inference.wanted.outputs,
                        ReadOutputs(request, all_binary.value_or(false), model));
  LODE_ASSIGN_OR_RETURN(const std::optional<uint64_t> timeout,
                        Optional<uint64_t>(parameters, "timeout", "a number of microseconds"));
  constexpr uint64_t kLongest = uint64_t{1} << 50;
  if (timeout > 0U) inference.timeout = std::chrono::microseconds(std::min(*timeout, kLongest));
  return inference;
}

}  // namespace

absl::StatusOr<Inference> ReadInferRequest(std::string_view body, std::string_view json_length,
                                           const Interface& model) {
  size_t length = body.size();
  if (!json_length.empty()) {
    const char* end = json_length.data() + json_length.size();
    const auto [stop, error] = std::from_chars(json_length.data(), end, length);
    LODE_REQUIRE(error == std::errc() && stop == end && length <= body.size(), kJsonLengthHeader,
                 " is '", json_length, "', but must be a number up to the body's ", body.size(),
                 " bytes");
  }
  return WithJson(body.substr(0, length),
                  [&](Json json) { return ReadInference(json, body.substr(length), model); });
}

absl::StatusOr<Inference> ReadRunRequest(std::string_view body, const Interface& model) {
  return WithJson(body, [&](Json json) -> absl::StatusOr<Inference> {
    LODE_ASSIGN_OR_RETURN(TensorMap feeds,
                          cli::FeedsOfRequest(json, model.program, cli::RequestFiles::None()));
    LODE_RETURN_IF_ERROR(CheckFeeds(feeds, model));
    return Inference{std::move(feeds)};
  });
}

}  // namespace lode::serve
