#include "framework/io/weights.h"

#include <algorithm>
#include <bit>
#include <set>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "framework/io/content.h"
#include "framework/io/load_limits.h"
#include "framework/io/program_desc.h"
#include "proto/program.pb.h"

namespace lode {
namespace {

static_assert(std::endian::native == std::endian::little, "weights files are little-endian");

constexpr uint32_t kRecordVersion = 0;
constexpr uint32_t kMaxHeaderBytes = 1024;  // The longest shape takes a tenth of that.
constexpr char kForeignWeights[] = "the file is damaged, or was saved for another program";

absl::Status ReadRecordVersion(InputFile& file) {
  LODE_ASSIGN_OR_RETURN(const auto version, file.ReadNumber<uint32_t>());
  LODE_REQUIRE(version == kRecordVersion, "its version is ", version, ", not ", kRecordVersion,
               "; ", kForeignWeights);
  return absl::OkStatus();
}

absl::StatusOr<LoD> ReadRecordLoD(InputFile& file) {
  LODE_ASSIGN_OR_RETURN(const auto levels, file.ReadNumber<uint64_t>());
  LODE_REQUIRE(levels <= LoD::kMaxLevels, "its LoD has ", levels, " levels; ", kForeignWeights);
  LoD::Levels offsets;
  while (offsets.size() < levels) {
    LODE_ASSIGN_OR_RETURN(const auto bytes, file.ReadNumber<uint64_t>());
    LODE_REQUIRE(bytes > 0 && bytes % sizeof(int64_t) == 0, "a level of its LoD has ", bytes,
                 " bytes; ", kForeignWeights);
    LODE_RETURN_IF_ERROR(file.Expect(bytes));
    LODE_RETURN_IF_ERROR(file.Read(offsets.emplace_back(bytes / sizeof(int64_t)).data(), bytes));
  }
  return LoD::FromOffsets(std::move(offsets));
}

absl::StatusOr<Tensor> ReadRecord(InputFile& file, const VarDesc& var, bool loose,
                                  const TableReading& tables, uint64_t& loaded) {
  LODE_RETURN_IF_ERROR(ReadRecordVersion(file));
  LODE_ASSIGN_OR_RETURN(LoD lod, ReadRecordLoD(file));
  LODE_RETURN_IF_ERROR(ReadRecordVersion(file));
  LODE_ASSIGN_OR_RETURN(const auto header_size, file.ReadNumber<uint32_t>());
  LODE_REQUIRE(header_size <= kMaxHeaderBytes, "its dtype and shape take ", header_size, " bytes; ",
               kForeignWeights);
  LODE_ASSIGN_OR_RETURN(const std::string header_bytes, file.ReadString(header_size));
  proto::VarType::TensorDesc header;
  LODE_REQUIRE(header.ParseFromString(header_bytes) && header.has_data_type(),
               "its dtype and shape cannot be read; ", kForeignWeights);
  std::optional<DType> dtype = DTypeFromNumber(header.data_type());
  LODE_REQUIRE(dtype, "it is of type ", proto::VarType::Type_Name(header.data_type()),
               ", which Lode lacks");
  const Shape shape(absl::MakeConstSpan(header.dims().data(), header.dims_size()));
  const bool reshapes = loose && var.shape.known() && shape == Shape{1, var.shape.numel()};
  const bool widens = loose && *dtype == DType::kInt8 && var.dtype == DType::kFloat32;
  // Paddle 3 saves the empty dropout state of a recurrent layer with a dtype other than its own.
  if (shape == Shape{0}) dtype = var.dtype;
  LODE_REQUIRE(FitsDeclaration(var, widens ? var.dtype : *dtype, reshapes ? var.shape : shape),
               "the file has ", *dtype, " ", shape, ", but the program declares ", var,
               "; the weights were saved for another program");
  LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(*dtype, shape));
  LODE_RETURN_IF_ERROR(file.Expect(bytes));
  LODE_RETURN_IF_ERROR(CheckWeightsSize(loaded += bytes, tables.limits));
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(var.shape.known() ? var.shape : shape, *dtype));
  LODE_RETURN_IF_ERROR(tensor.SetLoD(std::move(lod)));
  LODE_RETURN_IF_ERROR(file.Read(tensor.mutable_data(), bytes));
  NormaliseBools(tensor);
  if (!widens) return internal::ReadTableSection(file, std::move(tensor), tables, loaded);
  LODE_ASSIGN_OR_RETURN(Tensor floats, Empty(tensor.shape(), var.dtype));
  std::ranges::copy(tensor.values<int8_t>(), floats.mutable_values<float>().begin());
  return floats;
}

absl::Status ReadRecords(InputFile& file, absl::Span<const VarDesc* const> vars,
                         const std::set<std::string>& loose, TensorMap& weights,
                         const TableReading& tables) {
  LODE_ASSIGN_OR_RETURN(const std::string head, ReadHead(file));
  if (GuessContent(head) != Content::kWeights) return WrongContent(head, "Paddle weights");
  uint64_t loaded = 0;
  for (size_t i = 0; i < vars.size(); ++i) {
    const VarDesc& var = *vars[i];
    LODE_REQUIRE(file.remaining() > 0, "it ends before tensor '", var.name, "', after ", i,
                 " of the program's ", vars.size(), " weights; ", kForeignWeights);
    absl::StatusOr<Tensor> tensor = ReadRecord(file, var, loose.contains(var.name), tables, loaded);
    LODE_RETURN_IF_ERROR(InContext(tensor.status(), "tensor '", var.name, "'"));
    weights[var.name] = *std::move(tensor);
  }
  LODE_REQUIRE(file.remaining() == 0, "it has ", file.size(), " bytes, but the program's weights ",
               "end after ", file.size() - file.remaining(), ", with tensor '", vars.back()->name,
               "'; ", kForeignWeights);
  return absl::OkStatus();
}

}  // namespace

bool FitsDeclaration(const VarDesc& var, DType dtype, const Shape& shape) {
  return dtype == var.dtype &&
         (Compatible(shape, var.shape) || (shape.numel() == 1 && var.shape.numel() == 1));
}

absl::Status CheckWeight(const VarDesc& var, const Tensor& tensor) {
  LODE_REQUIRE(FitsDeclaration(var, tensor.dtype(), tensor.shape()), "weight '", var.name, "' is ",
               tensor, ", but the program declares ", var);
  return absl::OkStatus();
}

absl::Status CheckWeights(absl::Span<const VarDesc* const> vars, const TensorMap& values) {
  std::vector<std::string> missing;
  for (const VarDesc* var : vars) {
    if (const auto found = values.find(var->name); found == values.end()) {
      missing.push_back(var->name);
    } else {
      LODE_RETURN_IF_ERROR(CheckWeight(*var, found->second));
    }
  }
  LODE_REQUIRE(missing.empty(), "cannot save without values for ", QuoteSome(missing),
               "; run the startup program first");
  return absl::OkStatus();
}

std::vector<VarDesc*> PaddedWeights(Program& program) {
  std::vector<VarDesc*> padded;
  for (Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (op.type != "fc") continue;
      const auto flag = op.attrs.find("padding_weights");
      const auto names = op.inputs.find("W");
      if (flag == op.attrs.end() || flag->second != Attribute(true) || names == op.inputs.end())
        continue;
      for (const std::string& name : names->second) {
        for (Block* owner : {&block, &program.blocks[0]}) {
          const auto var = owner->vars.find(name);
          if (var != owner->vars.end() && var->second.is_weight()) padded.push_back(&var->second);
        }
      }
    }
  }
  return padded;
}

std::set<std::string> LooselyDeclaredWeights(const Program& program) {
  std::set<std::string> names;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (op.type != "dequantize_linear") continue;
      for (const auto& [slot, inputs] : op.inputs) names.insert(inputs.begin(), inputs.end());
    }
  }
  return names;
}

bool FillsItsOwnWeights(const Program& program) {
  std::set<std::string_view> unfilled;
  for (const VarDesc* var : program.Weights()) unfilled.insert(var->name);
  for (const OpDesc& op : program.blocks[0].ops) {
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) {
        if (unfilled.contains(name)) return false;
      }
    }
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) unfilled.erase(name);
    }
  }
  return unfilled.empty();
}

void NormaliseBools(Tensor& tensor) {
  if (tensor.dtype() != DType::kBool) return;
  for (uint8_t& byte :
       absl::MakeSpan(static_cast<uint8_t*>(tensor.mutable_data()), tensor.byte_size())) {
    byte = byte != 0;
  }
}

std::string QuoteSome(const std::vector<std::string>& names, size_t shown) {
  return Cat("'", absl::StrJoin(absl::MakeConstSpan(names).subspan(0, shown), "', '"), "'",
             names.size() > shown ? Cat(" and ", names.size() - shown, " more") : "");
}

absl::Status ReadWeightsFile(const std::filesystem::path& path,
                             absl::Span<const VarDesc* const> vars,
                             const std::set<std::string>& loose, TensorMap& weights,
                             const TableReading& tables) {
  absl::StatusOr<InputFile> file = InputFile::Open(path);
  return InContext(file.ok() ? ReadWeights(*file, vars, loose, weights, tables) : file.status(),
                   path.string());
}

absl::Status ReadWeights(InputFile& file, absl::Span<const VarDesc* const> vars,
                         const std::set<std::string>& loose, TensorMap& weights,
                         const TableReading& tables) {
  return UnlessOutOfMemory([&] { return ReadRecords(file, vars, loose, weights, tables); });
}

absl::Status WriteWeight(const Tensor& tensor, OutputFile& file) {
  LODE_ASSIGN_OR_RETURN(const Tensor host,
                        tensor.place().is_host() ? tensor : tensor.To(CPUPlace()));
  file.WriteNumber(kRecordVersion);
  file.WriteNumber<uint64_t>(host.lod().levels());
  for (int level = 0; level < host.lod().levels(); ++level) {
    const uint64_t bytes = host.lod()[level].size() * sizeof(int64_t);
    file.WriteNumber(bytes);
    file.Write(host.lod()[level].data(), bytes);
  }
  proto::VarType::TensorDesc header;
  header.set_data_type(static_cast<proto::VarType::Type>(host.dtype()));
  for (const int64_t size : host.shape()) header.add_dims(size);
  file.WriteNumber(kRecordVersion);
  file.WriteNumber<uint32_t>(header.ByteSizeLong());
  file.Write(header.SerializeAsString());
  file.Write(host.data(), host.byte_size());
  const internal::KeyedTable* table = internal::KeyedTable::Of(host);
  return table != nullptr ? internal::WriteTableSection(*table, file) : absl::OkStatus();
}

}  // namespace lode
