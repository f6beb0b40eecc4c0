#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

class CliInspect : public CliTest {
 protected:
  // A program that applies sqrt, with more fields, to a feed.
  std::string Root(const char* dtype, const char* more) {
    const std::string type =
        Cat("type { type: LOD_TENSOR lod_tensor { tensor { data_type: ", dtype, " dims: 1 } } }");
    return File("m.pbtxt",
                Cat("blocks { vars { name: 'x' ", type, " } vars { name: 'y' ", type, R"( }
      ops { type: 'feed' outputs { parameter: 'Out' arguments: 'x' } attrs { name: 'col' type: INT } }
      ops { type: 'sqrt' inputs { parameter: 'X' arguments: 'x' } outputs { parameter: 'Out' arguments: 'y' } )",
                    more, R"( }
      ops { type: 'fetch' inputs { parameter: 'X' arguments: 'y' } attrs { name: 'col' type: INT } } })"));
  }

  void ExpectBothName(const std::string& model, const char* refusal) {
    EXPECT_TRUE(Ended(Lode({"plan", model}), 1, refusal));
    EXPECT_TRUE(Ended(Lode({"inspect", model}), 0, refusal));
    EXPECT_TRUE(Ended(Lode({"inspect", model, "--json"}), 0, refusal));
  }
};

TEST_F(CliInspect, NamesWhatPlanRefuses) {
  EXPECT_TRUE(Ended(Lode({"inspect", Root("FP32", ""), "--json"}), 0, R"("refusals": [])"));
  ExpectBothName(Root("FP32", "attrs { name: 'Scale_x' type: FLOAT f: 2 }"),
                 "attribute 'Scale_x' is '2'");
  ExpectBothName(Root("FP32", "inputs { parameter: 'Mask' arguments: 'x' }"), "the input Mask");
}

TEST_F(CliInspect, NamesADTypeThatARunWouldRefuse) {
  const std::string model = Root("BOOL", "");
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "x=[true]"}), 1, "input X is bool"));
  EXPECT_TRUE(Ended(Lode({"inspect", model}), 0, "input X is bool"));
}

}  // namespace
}  // namespace lode::test
