// How each type of attribute is spelt in generated C++.
#pragma once

#include <string>

#include "tools/opgen/schema.h"

namespace lode::opgen {

struct AttrSpelling {
  std::string field_type;    // In the Attrs struct.
  std::string storage;       // The FieldType enumerator.
  std::string field_value;   // The default, as a field.
  std::string option_type;   // In the builder function.
  std::string option_value;  // The default there.
};

AttrSpelling Spell(const schema::Attr& attr);

// The AttrType enumerator that files use for it.
std::string FileType(const schema::Attr& attr);

// An expression that makes an Attribute of `value`, which has the option's type.
std::string MakeAttribute(const schema::Attr& attr, const std::string& value);

// The enumerator for a value of an Enum, such as "NCHW|AnyLayout".
std::string Enumerator(const std::string& spellings);

std::string Quote(const std::string& text);

}  // namespace lode::opgen
