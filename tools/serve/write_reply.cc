// The half of protocol.h that writes what the server answers.
#include <algorithm>
#include <new>
#include <sstream>
#include <utility>

#include "absl/functional/function_ref.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/serve/protocol.h"

namespace lode::serve {
namespace {

using cli::JsonLine;

HttpReply JsonReply(absl::FunctionRef<void(JsonLine&)> write) {
  std::ostringstream out;
  {
    JsonLine json(out);
    write(json);
  }
  if (!out) throw std::bad_alloc();  // The stream has swallowed it, and cut the reply short.
  return {.body = std::move(out).str()};
}

// The levels follow one another, outermost first.
Tensor OffsetsAsTensor(const LoD& lod) {
  std::vector<int64_t> offsets;
  for (int level = 0; level < lod.levels(); ++level)
    offsets.insert(offsets.end(), lod[level].begin(), lod[level].end());
  absl::StatusOr<Tensor> tensor = Tensor::FromValues<int64_t>({std::ssize(offsets)}, offsets);
  if (!tensor.ok()) throw std::bad_alloc();
  return *std::move(tensor);
}

void DescribeTensor(JsonLine& json, const std::string& name, std::string_view datatype,
                    const Shape& shape) {
  json.Key("name").String(name).Key("datatype").String(datatype);
  json.Key("shape").Integers(shape.dims());
}

void DescribeVariables(JsonLine& json, const std::vector<VarDesc>& variables) {
  json.BeginList();
  for (const VarDesc& var : variables) {
    DescribeTensor(json.BeginObject(), var.name, DatatypeOf(var.dtype, var.input_kind), var.shape);
    json.End();
    if (var.lod_level == 0) continue;
    DescribeTensor(json.BeginObject(), var.name + std::string(kLodSuffix), "INT64", {kUnknown});
    json.End();
  }
  json.End();
}

}  // namespace

std::string_view DatatypeOf(DType dtype, InputKind kind) {
  if (kind == InputKind::kText) return "BYTES";
  // clang-format off
  switch (dtype) {
    case DType::kBool: return "BOOL";
    case DType::kInt8: return "INT8";
    case DType::kUInt8: return "UINT8";
    case DType::kInt16: return "INT16";
    case DType::kUInt16: return "UINT16";
    case DType::kInt32: return "INT32";
    case DType::kInt64: return "INT64";
    case DType::kFloat16: return "FP16";
    case DType::kBFloat16: return "BF16";
    case DType::kFloat64: return "FP64";
    case DType::kFloat32: break;
  }
  // clang-format on
  return "FP32";
}

HttpReply ErrorReply(int status, std::string_view message) {
  // A message may quote a name of any length.
  size_t end = std::min<size_t>(message.size(), 2000);
  while (end > 0 && end < message.size() && (message[end] & 0xc0) == 0x80) --end;
  HttpReply reply =
      JsonReply([&](JsonLine& json) { json.Key("error").String(message.substr(0, end)); });
  reply.status = status;
  if (status == 429) reply.headers.emplace_back("Retry-After", "1");
  return reply;
}

HttpReply InferReply(const Interface& model, const Wanted& wanted,
                     const std::vector<Tensor>& results) {
  std::vector<Tensor> binary;
  HttpReply reply = JsonReply([&](JsonLine& json) {
    json.Key("model_name").String(model.name).Key("model_version").String("1");
    if (wanted.id) json.Key("id").String(*wanted.id);
    json.Key("outputs").BeginList();
    for (const Wanted::Output& output : wanted.outputs) {
      const Tensor& result = results[output.index];
      if (output.offsets && result.lod().empty()) continue;
      const Tensor tensor = output.offsets ? OffsetsAsTensor(result.lod()) : result;
      const std::string name =
          model.outputs[output.index].name + std::string(output.offsets ? kLodSuffix : "");
      DescribeTensor(json.BeginObject(), name, DatatypeOf(tensor.dtype()), tensor.shape());
      if (output.binary) {
        json.Key("parameters").BeginObject().Key("binary_data_size");
        json.Integer(static_cast<int64_t>(tensor.byte_size())).End();
        binary.push_back(tensor);
      } else {
        json.Key("data").Elements(tensor);
      }
      json.End();
    }
  });
  if (binary.empty()) return reply;
  reply.content_type = "application/octet-stream";
  reply.headers.emplace_back(kJsonLengthHeader, std::to_string(reply.body.size()));
  for (const Tensor& tensor : binary) {
    if (tensor.numel() > 0)
      reply.body.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return reply;
}

HttpReply RunReply(const Interface& model, const std::vector<Tensor>& results) {
  return JsonReply([&](JsonLine& json) {
    json.Key("outputs").BeginList();
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = results[i];
      json.BeginObject().Key("name").String(model.outputs[i].name);
      json.Key("dtype").String(DTypeName(result.dtype()));
      json.Key("shape").Integers(result.shape().dims());
      json.Key("lod").BeginList();
      for (int level = 0; level < result.lod().levels(); ++level)
        json.Integers(result.lod()[level]);
      json.End().Key("data").Elements(result).End();
    }
  });
}

HttpReply ServerMetadata() {
  return JsonReply([](JsonLine& json) {
    json.Key("name").String("lode").Key("version").String(LODE_VERSION);
    json.Key("extensions").Strings({"binary_tensor_data"});
  });
}

HttpReply ModelMetadata(const Interface& model) {
  return JsonReply([&](JsonLine& json) {
    json.Key("name").String(model.name).Key("versions").Strings({"1"});
    json.Key("platform").String("lode_paddle");
    DescribeVariables(json.Key("inputs"), model.inputs);
    DescribeVariables(json.Key("outputs"), model.outputs);
  });
}

HttpReply ModelReady(const Interface& model) {
  return JsonReply(
      [&](JsonLine& json) { json.Key("name").String(model.name).Key("ready").Bool(true); });
}

}  // namespace lode::serve
