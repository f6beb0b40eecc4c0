// The op schemas, read and resolved for the writers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proto/op_schema.pb.h"

namespace lode::opgen {

namespace schema = proto::schema;

// An input that gives an attribute's value at run time.
struct AttrInput {
  std::string name;
  int attr;
  bool list;
  bool is_variable;  // Takes the variables that the attribute itself names.
};

// One op type: a plain entry, or an entry merged with one of its variants.
struct Member {
  schema::Op op;
  std::vector<AttrInput> attr_inputs;
  std::string forward = {};  // The name of the op whose `backward` declares this one.

  bool has_backward() const;
};

// The ops that share one Args struct.
struct Group {
  schema::Op entry;
  std::vector<Member> members;
  std::vector<schema::Attr> fields;  // The attributes of all the members.
  std::string forward = {};          // The group whose Attrs struct this one shares.

  const std::string& attrs_owner() const { return forward.empty() ? entry.name() : forward; }
  bool has_variants() const { return !entry.variant().empty(); }
  bool has_cuda() const;
  bool AnyMemberHas(schema::Trait trait) const;
};

struct Family {
  std::string name;
  schema::Family files;
  std::vector<Group> groups;
  std::vector<Member> composites;
  std::vector<schema::Alias> aliases;  // Those of the files, and one for each composite.

  // The ops, and then the composites.
  std::vector<const Member*> Members() const;
};

// Reads the *.textproto files in `folder`, and fills in the C++ names that they leave out. Throws
// std::runtime_error, naming the file or the op, on a mistake.
Family ReadFamily(const std::filesystem::path& folder);

schema::Passes ReadPasses(const std::filesystem::path& file);

bool Has(const schema::Op& op, schema::Trait trait);

// All that files may call an op or an alias.
template <class Entry>
std::vector<std::string> TypesOf(const Entry& entry) {
  std::vector<std::string> types = {entry.type()};
  types.insert(types.end(), entry.also_named().begin(), entry.also_named().end());
  return types;
}

// The names in Lode's DType enum, such as "Float32", of some sets of dtypes.
std::vector<std::string> DTypeNames(const google::protobuf::RepeatedField<int>& sets);

// "sequence_pool" and "SEQUENCE_POOL" give "SequencePool".
std::string CamelCase(const std::string& name);
// "ViterbiPath" gives "viterbi_path".
std::string SnakeCase(const std::string& name);

}  // namespace lode::opgen
