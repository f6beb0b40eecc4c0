#include "framework/data/column.h"

#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "framework/base/status.h"
#include "framework/data/cells.h"
#include "framework/data/text_ids.h"
#include "framework/distributed/empty_share.h"
#include "framework/op/convert.h"

namespace lode::data {
namespace {

template <class Number>
bool ParseWhole(std::string_view text, Number& to) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), to);
  return error == std::errc() && end == text.end();
}

bool MeansMissing(std::string_view lower) {
  return lower.empty() || lower == "na" || lower == "n/a" || lower == "#n/a" || lower == "nan" ||
         lower == "null" || lower == "none" || lower == "\\n";
}

// Whether a whole number that is written as a fraction may be another than it seems: a spreadsheet
// rounds a long id to 1.23457E+11, and 1.000 may be a thousand.
bool MayHideDigits(std::string_view text, double number) {
  const std::string_view mantissa = text.substr(0, text.find('e'));
  if (mantissa.size() == text.size()) return text.ends_with(".000") && number != 0;
  const auto digits = std::ranges::count_if(mantissa, [](char c) { return c >= '0' && c <= '9'; });
  return std::abs(number) >= std::pow(10.0, digits);
}

bool IsDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == text.npos;
}

// As a spreadsheet writes a long id, such as 1.23457E+11.
bool IsRoundedId(std::string_view text) {
  const size_t exponent = text.size() > 4 && text[1] == '.' ? text.find("E+") : text.npos;
  return exponent != text.npos && IsDigits(text.substr(0, 1)) &&
         IsDigits(text.substr(2, exponent - 2)) && IsDigits(text.substr(exponent + 2));
}

// As Python, NumPy or JSON would write one. Text may have other brackets, as in "[CLS] a [SEP]".
bool IsListOfIds(std::string_view text) {
  return text.starts_with('[') && text.ends_with(']') &&
         text.find_first_of("'\"]-0123456789", text.find_first_not_of("[ ")) ==
             text.find_first_not_of("[ ");
}

}  // namespace

Column::Column(const VarDesc& input, const RowSpec& spec)
    : input_(&input), spec_(&spec), width_(WidthOf(input)), is_real_(IsFloating(input.dtype)) {
  if (spec.missing.contains(input.name)) missing_ = spec.missing.at(input.name);
  VisitDType(input.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      least_ = std::numeric_limits<T>::min();  // NOLINT(bugprone-signed-char-misuse): a number.
      most_ = std::numeric_limits<T>::max();
    }
  });
  overflow_ = input.dtype == DType::kFloat64    ? INFINITY
              : input.dtype == DType::kFloat32  ? 0x1.ffffffp127
              : input.dtype == DType::kBFloat16 ? 0x1.ffp127
                                                : 0x1.ffep15;
}

bool Column::Add(double number) {
  if (is_real_) {
    if (!(std::abs(number) < overflow_)) return false;
    reals_.push_back(number);
    return true;
  }
  constexpr double kFirstInexact = 0x1p53;  // It is also what the next integer rounds to.
  if (!(std::abs(number) < kFirstInexact) || std::trunc(number) != number) return false;
  const auto whole = static_cast<int64_t>(number);
  if (whole < least_ || whole > most_) return false;
  integers_.push_back(whole);
  return true;
}

bool Column::AddNumber(std::string_view text) {
  if (is_real_) {
    // Logs are full of counts, which are quicker to read as integers.
    if (uint32_t count = 0; ParseWhole(text, count)) return Add(count);
    double real = 0;
    return ParseWhole(text, real) && Add(real);
  }
  int64_t whole = 0;
  // As in Paddle's slot lines, an int64 takes the bits of an unsigned id.
  if (uint64_t bits = 0; input_->dtype == DType::kInt64 && ParseWhole(text, bits)) {
    whole = static_cast<int64_t>(bits);
  } else if (!ParseWhole(text, whole) || whole < least_ || whole > most_) {
    return false;
  }
  integers_.push_back(whole);
  return true;
}

absl::Status Column::AddMissing(std::string_view text) {
  LODE_REQUIRE(missing_, text.empty() ? "there is no value" : Quoted(text) + " is no number",
               "; say what stands for a missing one with ", spec_->Spelled("missing"), " ",
               input_->name, "=NUMBER");
  LODE_REQUIRE(Add(*missing_), "the value is missing, and ", input_->dtype, " cannot hold the ",
               *missing_, " of ", spec_->Spelled("missing"));
  return absl::OkStatus();
}

absl::Status Column::AddUnusualNumber(std::string_view text) {
  std::string plain = absl::AsciiStrToLower({text.data(), text.size()});
  if (MeansMissing(plain)) return AddMissing(text);
  if (plain == "true" || plain == "false") plain = plain == "true" ? "1" : "0";
  if (plain.starts_with('+') && !plain.starts_with("+-")) plain.erase(0, 1);
  const bool has_comma = plain.find(',') != plain.npos;
  if (spec_->options.decimal_comma) {
    LODE_REQUIRE(plain.find('.') == plain.npos, Quoted(text), " has a point, despite ",
                 spec_->Spelled("decimal_comma"), "; write no separators of thousands");
    std::ranges::replace(plain, ',', '.');
  } else {
    LODE_REQUIRE(!has_comma, Quoted(text), " has a comma; if that is a decimal mark, give ",
                 spec_->Spelled("decimal_comma"),
                 ". Write no separators of thousands, and put spaces between values");
  }
  if (AddNumber(plain)) return absl::OkStatus();
  double real = 0;
  LODE_REQUIRE(ParseWhole(plain, real), Quoted(text), " is not a number that ", input_->dtype,
               " can hold",
               input_->dtype == DType::kInt64 ? "; for text ids, declare the input as hashed" : "");
  LODE_REQUIRE(is_real_ || !MayHideDigits(plain, real), Quoted(text),
               " may have been rounded, or have a separator of thousands; write plain digits");
  LODE_REQUIRE(Add(real), input_->dtype, " cannot hold ", Quoted(text));
  return absl::OkStatus();
}

absl::Status Column::AddId(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= c;
  // In another encoding, the id would not be the one that a request gives later.
  LODE_REQUIRE(bits < 0x80 || simdjson::validate_utf8(text.data(), text.size()),
               "the text is not UTF-8; save the file as that");
  LODE_REQUIRE(!IsRoundedId(text), Quoted(text),
               " is an id that a spreadsheet has rounded; save the column as text");
  // It cannot be refused, since it may be a version.
  if (text.ends_with(".0") && !has_warned_ && IsDigits(text.substr(0, text.size() - 2))) {
    has_warned_ = true;
    WarnOnce(Cat("'", input_->name, "' has ids that end in .0, and 7.0 is another id than 7; ",
                 "if pandas wrote whole numbers so, give the column the dtype Int64"));
  }
  integers_.push_back(HashId(text));
  return absl::OkStatus();
}

absl::Status Column::AddValue(std::string_view text) {
  if (input_->input_kind == InputKind::kText) return AddId(text);
  if (text.empty()) return AddMissing(text);
  if (!spec_->options.decimal_comma && AddNumber(text)) return absl::OkStatus();
  return AddUnusualNumber(text);
}

absl::Status Column::AddValues(std::string_view text) {
  const bool is_text = input_->input_kind == InputKind::kText;
  LODE_REQUIRE(is_text ? !IsListOfIds(text) : !text.starts_with('['), Quoted(text),
               " is written as a list; give only the values, with spaces between");
  // A list of ids that is missing has none. To fill it in would make one up.
  if (missing_ && input_->lod_level > 0 && !is_text && !is_real_ && text.size() <= 4 &&
      MeansMissing(absl::AsciiStrToLower({text.data(), text.size()})))
    return absl::OkStatus();
  for (std::string_view word; !(word = TakeWord(text)).empty();) {
    LODE_RETURN_IF_ERROR(AddValue(word));
  }
  return absl::OkStatus();
}

absl::Status Column::CompleteExample() {
  const int64_t given = count() - offsets_.back();
  if (given == width_) return absl::OkStatus();
  if (input_->lod_level > 0) {
    LODE_REQUIRE(given % width_ == 0, "there are ", given, " values, but the input takes rows of ",
                 width_);
    return absl::OkStatus();
  }
  LODE_REQUIRE(given == 0, given == 1 ? "there is 1 value" : Cat("there are ", given, " values"),
               ", but the input takes ", width_);
  for (int64_t i = 0; i < width_; ++i) LODE_RETURN_IF_ERROR(AddValue(""));
  return absl::OkStatus();
}

void Column::DropExample() {
  if (is_real_) reals_.resize(offsets_.back());
  if (!is_real_) integers_.resize(offsets_.back());
}

absl::StatusOr<Tensor> Column::Take(bool pin_memory) {
  const size_t bytes = count() * SizeOf(input_->dtype);
  // It does not wait for the pool, which the batches that are read ahead may be what fills.
  LODE_ASSIGN_OR_RETURN(Memory memory, pin_memory
                                           ? AllocatePinnedOrPlain(bytes, WhenPoolIsFull::kFallBack)
                                           : Allocate(CPUPlace(), bytes));
  VisitDType(input_->dtype, [&]<class T>(T) {
    T* out = reinterpret_cast<T*>(memory.bytes.get());
    if constexpr (std::is_integral_v<T>) {
      for (const int64_t value : integers_) *out++ = static_cast<T>(value);
    } else {
      for (const double value : reals_) *out++ = ConvertTo<T>(value);
    }
  });
  Tensor tensor =
      Tensor::FromMemory(input_->dtype, input_->shape.With(0, count() / width_), std::move(memory));
  if (offsets_.size() == 1) return internal::NoSequences(tensor, input_->lod_level);
  if (input_->lod_level > 0) {
    LoD::Levels levels = {offsets_};
    if (width_ > 1) {
      for (int64_t& offset : levels[0]) offset /= width_;
    }
    LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(std::move(levels)));
    LODE_RETURN_IF_ERROR(tensor.SetLoD(std::move(lod)));
  }
  integers_.clear();
  reals_.clear();
  offsets_.resize(1);
  return tensor;
}

}  // namespace lode::data
