#include "framework/io/pir/pir.h"

#include <random>

#include "absl/strings/str_join.h"
#include "executor/plan.h"
#include "framework/io/model.h"
#include "framework/op/support.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {
namespace pir_json {

using List = std::vector<std::string>;

std::string Joined(const List& items) { return "[" + absl::StrJoin(items, ",") + "]"; }

std::string Type(const char* element, const char* shape, const char* kind = "0.t_dtensor") {
  return Cat(R"({"#":")", kind, R"(","D":[{"#":"0.t_)", element, R"("},)", shape,
             R"(,"NCHW",[],0]})");
}
std::string Floats() { return Type("f32", "[-1]"); }
std::string Count() { return Type("i64", "[]"); }
std::string Flag() { return Type("bool", "[]"); }
std::string Array() { return Type("f32", "[-1]", "1.t_dense_tensor_array"); }
std::string ListOf(const List& members) {
  return Cat(R"({"#":"0.t_vec","D":)", Joined(members), "}");
}

template <class Data>
std::string Attr(const char* name, const char* kind, const Data& data) {
  return Cat(R"({"N":")", name, R"(","AT":{"#":")", kind, R"(","D":)", data, "}}");
}
std::string Name(const std::string& name) { return Attr("name", "0.a_str", '"' + name + '"'); }

std::string Region(const List& ops, const List& argument_types = {}) {
  List arguments;
  for (const std::string& type : argument_types) {
    arguments.push_back(Cat(R"({"#":)", -1 - std::ssize(arguments), R"(,"TT":)", type, "}"));
  }
  return Cat(R"({"blocks":[{"args":)", Joined(arguments), R"(,"ops":)", Joined(ops), "}]}");
}

// The results are numbered from `first`.
std::string Op(const char* name, const std::vector<int>& operands, int first = 0,
               const List& types = {}, const List& attrs = {}, const List& regions = {}) {
  List inputs;
  List outputs;
  for (const int id : operands) inputs.push_back(Cat(R"({"%":)", id, "}"));
  for (const std::string& type : types)
    outputs.push_back(Cat(R"({"%":)", first++, R"(,"TT":)", type, "}"));
  return Cat(R"({"#":")", name, R"(","I":)", Joined(inputs), R"(,"O":)", Joined(outputs),
             R"(,"A":)", Joined(attrs), R"(,"regions":)", Joined(regions), "}");
}

std::string Data(int id, const char* name, const std::string& type) {
  return Op("1.data", {}, id, {type}, {Name(name)});
}
std::string Fetch(int id, int column = 0) {
  return Op("1.fetch", {id}, 0, {}, {Name(Cat("out", column)), Attr("col", "0.a_i32", column)});
}
std::string Full(int id, const std::string& type, double value) {
  return Op("1.full", {}, id, {type},
            {Attr("shape", "1.a_intarray", "[]"), Attr("value", "0.a_f64", value)});
}
std::string Ints(int id, const char* values) {
  return Op("1.full_int_array", {}, id, {Type("i64", "[-1]")},
            {Attr("value", "1.a_intarray", values)});
}
std::string Parameter(int id, const char* name, int persistable) {
  return Cat(R"({"#":"p","A":[0,1,1,")", name, R"("],"O":{"%":)", id, R"(,"TT":)",
             Type("f32", "[2]"), R"(},"OA":[)", persistable, ",0,1]}");
}

std::string File(const List& ops, int version = 4) {
  return Cat(R"({"base_code":{"magic":"pir","version":)", version, R"(},"program":{"regions":[)",
             Region(ops), "]}}");
}

// While n < limit: (a, b) = (b, a), and a is appended to an array if n > 0.
std::string SwappingLoop() {
  const std::string append =
      Region({Op("1.array_length", {4}, 20, {Type("i64", "[1]")}),
              Op("1.array_write_", {4, -1, 20}, 21, {Array()}), Op("2.yield", {})});
  const std::string body =
      Region({Op("1.greater_than", {-3, 5}, 10, {Flag()}),
              Op("1.if", {10}, 0, {}, {}, {append, Region({Op("2.yield", {})})}),
              Full(11, Count(), 1), Op("1.add", {-3, 11}, 12, {Count()}),
              Op("1.less_than", {12, 3}, 13, {Flag()}), Op("2.yield", {13, -2, -1, 12})},
             {Floats(), Floats(), Count()});
  return File(
      {Data(1, "a", Floats()), Data(2, "b", Floats()), Data(3, "limit", Count()),
       Op("1.create_array", {}, 4, {Array()}), Full(5, Count(), 0),
       Op("1.array_write_", {4, 1, 5}, 6, {Array()}), Op("1.less_than", {5, 3}, 7, {Flag()}),
       Op("1.while", {7, 1, 2, 5}, 30, {Floats(), Floats(), Count()}, {}, {body}),
       Op("1.array_to_tensor", {4}, 40, {Floats(), Type("i32", "[-1]")}), Fetch(30), Fetch(40, 1)});
}

TensorMap LoopFeeds(int64_t limit) {
  return {{"a", Vector({1})}, {"b", Vector({2})}, {"limit", Dense<int64_t>({}, {limit})}};
}

void ExpectResults(const Program& program, const TensorMap& feeds,
                   const std::vector<Tensor>& expected) {
  for (const bool optimize : {false, true}) {
    Scope scope;
    const std::vector<Tensor> got = Must(RunOnce(program, scope, feeds, {.optimize = optimize}));
    ASSERT_EQ(got.size(), expected.size());
    for (size_t i = 0; i < got.size(); ++i)
      EXPECT_TRUE(Near(got[i], expected[i])) << "output " << i;
  }
}

Program Translated(const List& ops, int version = 4) {
  return Must(ProgramFromPir(File(ops, version)));
}

TEST(Pir, MakesConstantOperandsAttributes) {
  const Program program =
      Translated({Data(1, "x", Floats()), Ints(2, "[2,-1]"),
                  Op("1.reshape", {1, 2}, 3, {Type("f32", "[2,-1]")}), Fetch(3)});
  const OpDesc& first = program.blocks[0].ops[0];
  EXPECT_EQ(first.type, "reshape2");
  EXPECT_EQ(first.attrs.at("shape"), Attribute(std::vector<int32_t>{2, -1}));
  EXPECT_EQ(program.fetches, List{"out0"});
  ExpectResults(program, {{"x", Iota({6})}}, {Iota({2, 3})});
}

TEST(Pir, GivesOtherOperandsAsTensors) {
  const Program program =
      Translated({Data(1, "x", Floats()), Data(2, "n", Count()), Full(3, Count(), -1),
                  Op("0.combine", {2, 3}, 4, {ListOf({Count(), Count()})}),
                  Op("1.stack", {4}, 5, {Type("i64", "[2]")}),
                  Op("1.reshape", {1, 5}, 6, {Type("f32", "[-1,-1]")}),
                  Op("1.sum", {6, 2}, 7, {Floats()}), Fetch(7)});
  ExpectResults(program, {{"x", Iota({3})}, {"n", Dense<int64_t>({}, {1})}}, {Vector({3})});
}

TEST(Pir, TakesListsApartAndOrdersFetchesByColumn) {
  const Program program =
      Translated({Data(1, "x", Floats()), Full(2, Count(), 0),
                  Op("1.split_with_num", {1, 2}, 3, {ListOf({Floats(), Floats()})},
                     {Attr("num", "0.a_i32", 2)}),
                  Op("0.split", {3}, 4, {Floats(), Floats()}), Fetch(4, 1), Fetch(5, 0)});
  ExpectResults(program, {{"x", Iota({2})}}, {Vector({1}), Vector({0})});
}

TEST(Pir, SeesWhatAnInPlaceOpWroteOverAConstant) {
  const std::string number = Type("f32", "[]");
  const Program program =
      Translated({Data(1, "x", number), Full(2, number, 2), Op("1.scale", {1, 2}, 3, {number}),
                  Op("1.add_", {2, 1}, 4, {number}), Op("1.scale", {1, 2}, 5, {number}), Fetch(3),
                  Fetch(5, 1)});
  ExpectResults(program, {{"x", Dense({}, {3})}}, {Dense({}, {6}), Dense({}, {15})});
}

TEST(Pir, ExpandsAMedianIntoOpsThatPaddle2Has) {
  const auto median = [](const char* mode) {
    return Translated({Data(1, "x", Floats()),
                       Op("1.median", {1}, 2, {Type("f32", "[]"), Count()},
                          {Attr("mode", "0.a_str", Cat("\"", mode, "\""))}),
                       Fetch(2), Fetch(3, 1)});
  };
  const TensorMap even = {{"x", Vector({9, 2, 1, 4})}};
  ExpectResults(median("avg"), even, {Dense({}, {3}), Dense<int64_t>({}, {1})});
  ExpectResults(median("min"), even, {Dense({}, {2}), Dense<int64_t>({}, {1})});
  ExpectResults(median("avg"), {{"x", Vector({1, 2, kNaN})}},
                {Dense({}, {kNaN}), Dense<int64_t>({}, {2})});
  const Program program = median("avg");
  for (const OpDesc& op : program.blocks[0].ops) EXPECT_NE(op.type, "median");
}

TEST(Pir, ReadsNonFiniteNumbers) {
  const std::string value = R"({"N":"value","AT":{"#":"0.a_f32","VD":"-INF"}})";
  ExpectResults(Translated({Op("1.full", {}, 1, {Type("f32", "[]")}, {value}), Fetch(1)}), {},
                {Dense({}, {-kInf})});
}

TEST(Pir, ReadsAnEndOfMinusOneByVersion) {
  const List ops = {
      Data(1, "x", Floats()), Ints(2, "[-1]"),
      Op("1.strided_slice", {1, 2, 2, 2}, 3, {Floats()}, {Attr("axes", "1.a_intarray", "[0]")}),
      Fetch(3)};
  ExpectResults(Translated(ops, 1), {{"x", Iota({2})}}, {Vector({1, 0})});
  ExpectResults(Translated(ops, 4), {{"x", Iota({2})}}, {Vector({})});
}

TEST(Pir, ListsPersistableParametersByName) {
  const Program program =
      Translated({Parameter(1, "fc_2", 1), Parameter(2, "state", 0), Parameter(3, "fc_10", 1),
                  Op("1.add", {1, 3}, 4, {Floats()}), Fetch(4)});
  List names;
  for (const VarDesc* weight : program.Weights()) names.push_back(weight->name);
  EXPECT_EQ(names, (List{"fc_10", "fc_2"}));
  EXPECT_TRUE(program.feeds.empty());
}

TEST(Pir, ChoosesABranch) {
  const Program program =
      Translated({Data(1, "x", Floats()), Data(2, "c", Flag()),
                  Op("1.if", {2}, 4, {Floats()}, {},
                     {Region({Op("1.square", {1}, 3, {Floats()}), Op("2.yield", {3})}),
                      Region({Op("2.yield", {1})})}),
                  Fetch(4)});
  ExpectResults(program, {{"x", Vector({3})}, {"c", Dense<bool>({}, {true})}}, {Vector({9})});
  ExpectResults(program, {{"x", Vector({3})}, {"c", Dense<bool>({}, {false})}}, {Vector({3})});
}

TEST(Pir, LoopsCarryValuesAndChangeArrays) {
  const Program program = Must(ProgramFromPir(SwappingLoop()));
  ExpectResults(program, LoopFeeds(0), {Vector({1}), Vector({1})});
  ExpectResults(program, LoopFeeds(3), {Vector({2}), Vector({1, 2, 1})});
}

TEST(Pir, IndexesAndPopsArrays) {
  const Program program = Translated(
      {Data(1, "a", Floats()), Data(2, "b", Floats()), Op("1.create_array", {}, 3, {Array()}),
       Ints(4, "[0]"), Ints(5, "[1]"), Ints(6, "[-1]"),
       Op("1.array_write_", {3, 1, 4}, 7, {Array()}), Op("1.array_write_", {3, 2, 5}, 8, {Array()}),
       Op("1.array_pop", {3}, 9, {Array(), Floats()}),
       Op("1.slice_array_dense", {3, 6}, 11, {Floats()}), Fetch(10), Fetch(11, 1)});
  ExpectResults(program, {{"a", Vector({1})}, {"b", Vector({2})}}, {Vector({2}), Vector({1})});
}

TEST(Pir, SavesAsAnOrdinaryProgram) {
  const TempFolder folder;
  WriteWholeFile(folder / "inference.json", SwappingLoop());
  const Model model = Must(LoadModel(folder.path()));
  ASSERT_OK(SaveModel(folder / "saved/model", model.program, model.weights));
  ExpectResults(Must(LoadModel(folder / "saved/model")).program, LoopFeeds(2),
                {Vector({1}), Vector({1, 2})});
}

TEST(Pir, RefusesAttributesThatItDoesNotKnow) {
  const auto check = [](const char* op, const std::string& attr) {
    return CheckOpsSupported(
        Translated({Data(1, "x", Floats()), Op(op, {1}, 2, {Floats()}, {attr}), Fetch(2)}));
  };
  for (const char* op : {"1.relu", "1.cast"}) {  // One has a rule, and the other a function.
    EXPECT_ERROR(check(op, Attr("saturate", "0.a_bool", "true")), "attribute 'saturate' is '1'");
    EXPECT_ERROR(check(op, Attr("grain", "1.a_novel", "3")), "attribute 'grain'");
    ASSERT_OK(check(op, Attr("op_role", "0.a_i32", 0)));
  }
}

TEST(Pir, ResizesByTheScaleAsADouble) {
  const auto resize = [](const char* scale, int version = 4) {
    const std::string image = Type("f32", "[1,1,1,-1]");
    const std::string scales = Cat(R"([{"#":"0.a_f64","D":1},{"#":"0.a_f64","D":)", scale, "}]");
    return Translated(
        {Data(1, "x", image),
         Op("1.nearest_interp", {1, 0, 0, 0}, 2, {image},
            {Attr("scale", "0.a_array", scales), Attr("align_corners", "0.a_bool", "false")}),
         Fetch(2)},
        version);
  };
  const TensorMap row = {{"x", Iota({1, 1, 1, 11})}};
  ExpectResults(resize("1.7"), row,
                {Dense({1, 1, 1, 18}, {0, 0, 1, 1, 2, 2, 3, 4, 4, 5, 5, 6, 7, 7, 8, 8, 9, 10})});
  // Ten times the float nearest to 0.7 is 7 as a float, but less as a double.
  const TensorMap ten = {{"x", Iota({1, 1, 1, 10})}};
  ExpectResults(resize("0.699999988079071"), ten, {Dense({1, 1, 1, 6}, {0, 1, 2, 4, 5, 7})});
  ExpectResults(resize("0.699999988079071", 1), ten, {Dense({1, 1, 1, 7}, {0, 1, 2, 4, 5, 7, 8})});
}

TEST(Pir, KeepsNumbersThatAFloatCannotHold) {
  constexpr int64_t kOdd = (1 << 24) + 1;
  const std::string ids = Type("i64", "[-1]");
  const auto number = [](int id, int64_t value) {
    return Op("1.full", {}, id, {Type("f64", "[1]")},
              {Attr("shape", "1.a_intarray", "[1]"), Attr("value", "0.a_f64", value)});
  };
  const Program program =
      Translated({Data(1, "x", ids), number(2, 1), number(3, kOdd),
                  Op("1.scale", {1, 2}, 4, {ids}, {Attr("bias", "0.a_f64", kOdd)}),
                  Op("1.scale", {1, 3}, 5, {ids}), Op("1.clip", {1, 2, 3}, 6, {ids}),
                  Op("1.pad", {1, 3}, 7, {ids}, {Attr("paddings", "1.a_intarray", "[1,0]")}),
                  Fetch(4), Fetch(5, 1), Fetch(6, 2), Fetch(7, 3)});
  ExpectResults(program, {{"x", Vector<int64_t>({0, 2 * kOdd})}},
                {Vector<int64_t>({kOdd, 3 * kOdd}), Vector<int64_t>({0, 2 * kOdd * kOdd}),
                 Vector<int64_t>({1, kOdd}), Vector<int64_t>({kOdd, 0, 2 * kOdd})});
}

TEST(Pir, ReadsAnEndFromATensorAsItsVersionDoes) {
  const auto backwards = [](int version) {
    return Translated(
        {Data(1, "x", Floats()), Ints(2, "[2]"), Data(3, "end", Type("i64", "[1]")),
         Ints(4, "[-1]"),
         Op("1.strided_slice", {1, 2, 3, 4}, 5, {Floats()}, {Attr("axes", "1.a_intarray", "[0]")}),
         Fetch(5)},
        version);
  };
  const auto until = [](int64_t end) {
    return TensorMap{{"x", Iota({4})}, {"end", Vector<int64_t>({end})}};
  };
  ExpectResults(backwards(4), until(-1), {Vector({})});
  ExpectResults(backwards(3), until(-1), {Vector({2, 1, 0})});
  ExpectResults(backwards(4), until(0), {Vector({2, 1})});
  ExpectResults(backwards(4), until(INT64_MIN), {Vector({2, 1, 0})});
}

TEST(Pir, ListsAllUnknownOps) {
  const Program program =
      Translated({Data(1, "x", Floats()), Op("1.fft_r2c", {1}, 2, {Type("c64", "[-1]")}),
                  Op("1.real", {2}, 3, {Floats()}), Op("3.mine", {3}, 4, {Floats()}), Fetch(4)});
  EXPECT_ERROR(CheckOpsSupported(program), "custom_op.mine, pd_op.fft_r2c, pd_op.real");
}

TEST(Pir, SaysWhatIsWrongWithAFile) {
  const std::string x = Data(1, "x", Floats());
  EXPECT_ERROR(ProgramFromPir(File({x}).substr(0, 90)), "damaged in its JSON");
  EXPECT_ERROR(ProgramFromPir(R"({"base_code":{"magic":"other"}})"), "magic is 'other'");
  EXPECT_ERROR(ProgramFromPir(File({R"({"#":"1.relu","I":[{"%":"one"}]})"})),
               "op 0 of its block, 1.relu");
  EXPECT_ERROR(ProgramFromPir(File({Op("1.relu", {7}, 1, {Floats()})})),
               "op 0, relu: it reads the value %7");
  EXPECT_ERROR(ProgramFromPir(File({x, Data(1, "y", Floats())})), "%1 a second time");
  EXPECT_ERROR(ProgramFromPir(File({x, Op("1.relu", {1, 1}, 2, {Floats()})})), "2 operands");
  EXPECT_ERROR(ProgramFromPir(File({x, Fetch(1, 1)})), "without a gap");
  EXPECT_ERROR(ProgramFromPir(File({x, Op("1.while", {1})})), "one region");
  EXPECT_ERROR(ProgramFromPir(File({Data(1, "x", Type("c64", "[1]"))})), "a dtype that Lode has");
}

TEST(Pir, AStackThatClaimsToBeAShorterListStaysWithinIt) {
  EXPECT_OK(ProgramFromPir(File({Data(1, "x", Floats()), Full(2, Count(), 2), Data(3, "n", Count()),
                                 Op("0.combine", {3, 3, 3, 3, 2}, 4, {ListOf({})}),
                                 Op("1.stack", {4}, 5, {ListOf({Count()})}),
                                 Op("1.reshape", {1, 5}, 6, {Floats()}), Fetch(6)})));
}

TEST(Pir, ChangedNumbersGiveAProgramOrAnError) {
  const std::string original = SwappingLoop();
  std::mt19937 random(1);
  int compiled = 0;
  constexpr int kTrials = 400;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string text = original;
    const size_t at = text.find_first_of("0123456789", random() % text.size());
    if (at != std::string::npos) text[at] = static_cast<char>('0' + random() % 10);
    const absl::StatusOr<Program> program = ProgramFromPir(text);
    compiled += program.ok() && Plan::Compile(*program).ok();
  }
  EXPECT_GT(compiled, 0);
  EXPECT_LT(compiled, kTrials);
}

}  // namespace pir_json
}  // namespace
}  // namespace lode::test
