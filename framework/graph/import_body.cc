// Loops and branches. In a file their blocks read and write outer variables by name. In a graph the
// op passes those values in and gets the written ones back; see Control::RunBody.
#include <algorithm>

#include "framework/base/status.h"
#include "framework/graph/block_importer.h"
#include "framework/op/control.h"
#include "framework/op/signature.h"

namespace lode::internal {
namespace {

// A body is imported again whenever its own types widen, or those of a loop around it, so nested
// loops could take exponential time.
constexpr int kMaxImports = 256;

// What is known of a variable at some point, whichever way the program got there.
struct Knowledge {
  explicit Knowledge(const Value& value)
      : type(CommonType(value.type, value.type).value_or(Operand())),
        typed(value.typed),
        undefined(value.undefined) {}

  void Describe(Value& value) const {
    value.type = type;
    value.typed = typed;
    value.undefined = undefined;
  }

  // Returns whether that changed anything.
  bool Admit(const Value& other) {
    if (other.undefined || (!typed && !undefined)) return false;
    if (undefined) {
      *this = Knowledge(other);
      return true;
    }
    const std::optional<Operand> common = CommonType(type, other.type);
    typed = other.typed && common.has_value();
    return !typed || std::exchange(type.shape, common.value_or(type).shape) != type.shape;
  }

  Operand type;
  bool typed;
  bool undefined;
};

}  // namespace

// Those that the block writes and whose values matter outside it, or in its next iteration.
std::vector<std::string> BlockImporter::CarriedVariables(int block) const {
  const auto reads = [&](int in_block, const std::string& name) {
    const auto found = source_.usage[in_block].reads.find(name);
    return found == source_.usage[in_block].reads.end() ? 0 : found->second;
  };
  std::vector<std::string> carried;
  for (const std::string& name : source_.usage[block].writes) {
    const BlockImporter* owner = this;
    while (owner->IsOuter(name)) owner = owner->parent_;
    // A sub-block's usage leaves out its own variables, so those are all taken to matter.
    if (owner->parent_ != nullptr || HasValue(name) || IsArray(name) ||
        reads(0, name) > reads(block, name)) {
      carried.push_back(name);
    }
  }
  return carried;
}

absl::StatusOr<Value*> BlockImporter::Capture(const std::string& name) {
  LODE_ASSIGN_OR_RETURN(Value * outer, parent_->Read(name));
  if (outer->undefined) return Undefined(name);
  if (outer->source == Value::Source::kConstant) return graph_.AddConstant(outer->constant);
  captured_.push_back(outer);
  Value* value = graph_.NewValue(name, Value::Source::kFeed);
  Knowledge(*outer).Describe(*value);
  return value;
}

absl::Status BlockImporter::AddNodeWithBody(const OpDef& def, const OpDesc& op, int block) {
  const bool is_loop = def.type == "while";
  LODE_ASSIGN_OR_RETURN(const auto input_names, InputNames(def, op));
  const std::string& condition_name = input_names[0][0];
  LODE_ASSIGN_OR_RETURN(Value * condition, Read(condition_name));

  std::vector<std::string> carried = CarriedVariables(block);
  if (is_loop) {
    const auto found = std::find(carried.begin(), carried.end(), condition_name);
    LODE_REQUIRE(found != carried.end(), "the loop never writes its condition '", condition_name,
                 "', so it could not end");
    std::iter_swap(found, carried.begin());
  }
  Node node = NewNode(def, op);
  node.inputs = {{condition}, {}};
  std::vector<Knowledge> known;
  for (const std::string& name : carried) {
    LODE_ASSIGN_OR_RETURN(Value * initial, HasValue(name) ? Read(name) : Undefined(name));
    node.inputs[1].push_back(initial);
    known.emplace_back(*initial);
  }

  // A loop's body must hold for every iteration, so import it until its results widen no type.
  for (bool widened = true; widened;) {
    LODE_REQUIRE(++source_.imports[block] <= kMaxImports, "the sizes of the variables in block ",
                 block, " did not settle in ", kMaxImports,
                 " passes; nest fewer loops that change sizes");
    node.body = std::make_shared<Graph>(source_.fold);
    BlockImporter body(source_, block, this, *node.body);
    for (size_t i = 0; i < carried.size(); ++i) {
      Value* value = body.current_[carried[i]] =
          node.body->NewValue(carried[i], Value::Source::kFeed);
      known[i].Describe(*value);
    }
    LODE_RETURN_IF_ERROR(body.Import(carried));
    widened = false;
    for (size_t i = 0; i < carried.size(); ++i) {
      widened |= known[i].Admit(*node.body->fetches()[i]) && is_loop;
    }
    node.inputs[1].resize(carried.size());
    node.inputs[1].insert(node.inputs[1].end(), body.captured_.begin(), body.captured_.end());
  }
  for (size_t i = 0; i < carried.size(); ++i) {
    known[i].Describe(*node.outputs[0].emplace_back(Write(carried[i])));
  }
  return graph_.Add(std::move(node), /*foldable=*/false);
}

}  // namespace lode::internal
