#include <sstream>

#include "tools/opgen/attr_types.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {

std::string WriteAttrTable(const std::vector<Family>& families) {
  std::ostringstream out;
  out << kBanner << R"(#pragma once

#include "framework/program/attribute.h"

namespace lode::internal {

struct AttrTableRow {
  const char* op_type;
  const char* name;
  AttrType type;
};

inline constexpr AttrTableRow kAttrTable[] = {
)";
  for (const Family& family : families) {
    for (const Group& group : family.groups) {
      if (Has(group.entry, schema::INTERNAL) || Has(group.entry, schema::AUXILIARY)) continue;
      for (const Member& member : group.members) {
        for (const schema::Attr& attr : member.op.attr()) {
          out << "    {" << Quote(member.op.type()) << ", " << Quote(attr.name())
              << ", AttrType::" << FileType(attr) << "},\n";
        }
      }
    }
  }
  out << "};\n\n}  // namespace lode::internal\n";
  return out.str();
}

}  // namespace lode::opgen
