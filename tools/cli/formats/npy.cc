#include "tools/cli/formats/npy.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "framework/base/status.h"
#include "framework/io/content.h"
#include "framework/io/file.h"
#include "framework/io/weights.h"
#include "tools/cli/formats/numbers.h"

namespace lode::cli {
namespace {

struct NpyHeader {
  DType dtype;
  bool is_unsigned;  // Lode has no uint32 or uint64, so `dtype` is then the signed one.
  uint64_t bytes;    // Before the values.
  Shape shape;
  bool big_endian;
  bool fortran_order;
};

// Such as "f4".
std::string TypeCode(DType dtype) {
  const char kind = dtype == DType::kBFloat16 ? 'u' : DTypeName(dtype)[0];
  return Cat(kind, SizeOf(dtype));
}

// The header is a Python dict. Gives what lies between `open` and `close` after a key.
std::optional<std::string> HeaderField(const std::string& header, const char* key, char open,
                                       char close) {
  const size_t colon = header.find(':', header.find(key));
  const size_t begin = header.find(open, colon);
  if (begin == std::string::npos) return std::nullopt;
  const size_t end = header.find(close, begin + 1);
  if (end == std::string::npos) return std::nullopt;
  return header.substr(begin + 1, end - begin - 1);
}

absl::StatusOr<NpyHeader> ReadNpyHeader(ReadBytes read) {
  std::string start(kNpyMagic.size() + 2, '\0');
  LODE_RETURN_IF_ERROR(read(start.data(), start.size()));
  LODE_REQUIRE(start.starts_with(kNpyMagic), "it is not an array that NumPy saved");
  const int version = static_cast<uint8_t>(start[kNpyMagic.size()]);
  LODE_REQUIRE(version >= 1 && version <= 3, "its format is version ", version,
               ", but Lode reads 1 to 3; save it with numpy.save");
  uint32_t length = 0;
  const size_t length_bytes = version == 1 ? 2 : 4;
  LODE_RETURN_IF_ERROR(read(&length, length_bytes));
  // Only a dtype with thousands of fields needs more.
  LODE_REQUIRE(length <= UINT16_MAX, "its header has ", length,
               " bytes; save a plain array with numpy.save");
  std::string text(length, '\0');
  LODE_RETURN_IF_ERROR(read(text.data(), length));
  std::replace(text.begin(), text.end(), '"', '\'');
  const std::optional<std::string> type = HeaderField(text, "descr", '\'', '\'');
  const std::optional<std::string> sizes = HeaderField(text, "shape", '(', ')');
  LODE_REQUIRE(type && !type->empty() && sizes, "its header is damaged; save it with numpy.save");
  LODE_REQUIRE(type->find_first_of("<>|=") == 0,
               "it holds records; save each field as a plain array");
  std::string code = type->substr(1);
  const bool is_unsigned = code == "u4" || code == "u8";
  if (is_unsigned) code[0] = 'i';
  const auto* dtype = std::find_if(std::begin(kAllDTypes), std::end(kAllDTypes), [&](DType each) {
    return each != DType::kBFloat16 && TypeCode(each) == code;
  });
  LODE_REQUIRE(dtype != std::end(kAllDTypes), "it has the NumPy type '", *type,
               "', which Lode lacks; convert it with astype");
  NpyHeader header = {.dtype = *dtype,
                      .is_unsigned = is_unsigned,
                      .bytes = start.size() + length_bytes + length,
                      .big_endian = type->front() == '>',
                      .fortran_order = text.find("True") != std::string::npos};
  for (const auto word : absl::StrSplit(*sizes, absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    int64_t size = 0;
    LODE_REQUIRE(absl::SimpleAtoi(word, &size), "its shape (", *sizes, ") is not a list of sizes");
    header.shape.Append(size);
  }
  return header;
}

// Fortran order has the first axis running fastest.
absl::StatusOr<Tensor> FromFortranOrder(const Tensor& stored) {
  const Shape& shape = stored.shape();
  const size_t width = SizeOf(stored.dtype());
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(shape, stored.dtype()));
  const auto* from = static_cast<const std::byte*>(stored.data());
  auto* to = static_cast<std::byte*>(tensor.mutable_data());
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    int64_t index = 0;
    for (int64_t axis = 0, rest = i; axis < shape.rank(); rest /= shape[axis++]) {
      index = index * shape[axis] + rest % shape[axis];
    }
    std::memcpy(to + index * width, from + i * width, width);
  }
  return tensor;
}

template <class From>
absl::Status ConvertNumbers(const From* numbers, Tensor& tensor) {
  return VisitDType(tensor.dtype(), [&]<class T>(T) {
    const absl::Span<T> values = tensor.mutable_values<T>();
    for (size_t i = 0; i < values.size(); ++i) {
      if (StoreNumber(numbers[i], values[i])) continue;
      std::string shown;
      if constexpr (std::is_same_v<From, bool>) {
        shown = numbers[i] ? "true" : "false";
      } else if constexpr (std::is_integral_v<From>) {
        shown = std::to_string(numbers[i]);
      } else {
        shown = absl::StrFormat("%.17g", static_cast<double>(numbers[i]));
      }
      return Invalid("value ", i, " is ", shown, ", which ", tensor.dtype(), " cannot hold");
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Tensor> InDType(const Tensor& stored, bool is_unsigned, DType dtype) {
  if (stored.dtype() == dtype && !is_unsigned) return stored;
  if (stored.dtype() == DType::kUInt16 && dtype == DType::kBFloat16) {
    return Tensor::FromMemory(dtype, stored.shape(), stored.memory());
  }
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(stored.shape(), dtype));
  LODE_RETURN_IF_ERROR(VisitDType(stored.dtype(), [&]<class From>(From) {
    if constexpr (std::is_integral_v<From> && sizeof(From) >= 4) {
      using Unsigned = std::make_unsigned_t<From>;
      if (is_unsigned) return ConvertNumbers(static_cast<const Unsigned*>(stored.data()), tensor);
    }
    return ConvertNumbers(static_cast<const From*>(stored.data()), tensor);
  }));
  return tensor;
}

absl::StatusOr<Tensor> ReadNpyFile(const std::filesystem::path& path, std::optional<DType> dtype,
                                   int64_t room) {
  LODE_ASSIGN_OR_RETURN(InputFile file,
                        OpenAs(path, Content::kNpy, "an array that numpy.save wrote"));
  const auto read = [&](void* to, size_t bytes) { return file.Read(to, bytes); };
  return ReadNpyFrom(read, file.size(), dtype, room);
}

}  // namespace

absl::StatusOr<Tensor> ReadNpyFrom(ReadBytes read, uint64_t size, std::optional<DType> dtype,
                                   int64_t room) {
  LODE_ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(read));
  const DType wanted = dtype.value_or(header.is_unsigned ? DType::kInt64 : header.dtype);
  LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(header.dtype, header.shape));
  LODE_ASSIGN_OR_RETURN(const size_t converted_bytes, ByteSize(wanted, header.shape));
  LODE_REQUIRE(header.bytes + bytes <= size, "the file is truncated: its array needs ",
               header.bytes + bytes, " bytes, but it has ", size, "; copy or download it again");
  const size_t needed = std::max(bytes, converted_bytes);
  LODE_REQUIRE(std::cmp_less_equal(needed, room), "its values have ", needed,
               " bytes, but the request has room for ", std::max<int64_t>(room, 0),
               kRaiseRequestSize);
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(header.shape, header.dtype));
  auto* data = static_cast<uint8_t*>(tensor.mutable_data());
  LODE_RETURN_IF_ERROR(read(data, bytes));
  const size_t width = SizeOf(header.dtype);
  for (size_t i = 0; header.big_endian && i < bytes; i += width) {
    std::reverse(data + i, data + i + width);
  }
  NormaliseBools(tensor);
  if (header.fortran_order) {
    LODE_ASSIGN_OR_RETURN(tensor, FromFortranOrder(tensor));
  }
  return InDType(tensor, header.is_unsigned, wanted);
}

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path, std::optional<DType> dtype,
                               int64_t room) {
  absl::StatusOr<Tensor> tensor = ReadNpyFile(path, dtype, room);
  LODE_RETURN_IF_ERROR(InContext(tensor.status(), path.string()));
  return tensor;
}

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  constexpr size_t kPreludeBytes = kNpyMagic.size() + 4;
  constexpr size_t kDataAlignment = 64;
  std::string header =
      Cat("{'descr': '", SizeOf(tensor.dtype()) == 1 ? '|' : '<', TypeCode(tensor.dtype()),
          "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape(), ", "),
          tensor.shape().rank() == 1 ? "," : "", "), }");
  header.resize(RoundUp(kPreludeBytes + header.size() + 1, kDataAlignment) - kPreludeBytes, ' ');
  header.back() = '\n';
  OutputFile file(path);
  file.Write(kNpyMagic);
  file.WriteNumber<uint16_t>(1);  // Version 1.0.
  file.WriteNumber<uint16_t>(header.size());
  file.Write(header);
  file.Write(tensor.data(), tensor.byte_size());
  return file.Commit();
}

}  // namespace lode::cli
