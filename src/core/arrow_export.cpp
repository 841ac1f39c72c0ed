#include <bit>
#include <cstring>
#include <memory>

#include <string>
#include <utility>
#include <vector>

#include "core/nulls.hpp"
#include "core/text_column.hpp"
#include "core/types.hpp"
#include "wiremill/arrow.hpp"

namespace wiremill {
namespace {

/// The private data of an ArrowSchema or ArrowArray. A consumer may move a child out and release it
/// later, so each node owns everything that it points to.
template <class Node>
struct Owner {
  std::string name;
  std::string format;
  std::vector<const void*> buffers;
  std::shared_ptr<const void> storage;
  std::vector<Node> children;
  std::vector<Node*> child_pointers;

  explicit Owner(std::size_t child_count = 0) : children(child_count) {
    for (Node& child : children) child_pointers.push_back(&child);
  }
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() {
    for (Node& child : children) {
      if (child.release != nullptr) child.release(&child);
    }
  }
};

template <class Node>
void hand_over(std::unique_ptr<Owner<Node>> owner, Node& node) {
  node.n_children = static_cast<i64>(owner->children.size());
  node.children = owner->child_pointers.data();
  node.private_data = owner.release();
  node.release = [](Node* self) {
    delete static_cast<Owner<Node>*>(self->private_data);
    self->release = nullptr;
  };
}

void fill_schema(std::unique_ptr<Owner<ArrowSchema>> owner, std::string name, std::string format,
                 bool nullable, ArrowSchema& out) {
  owner->name = std::move(name);
  owner->format = std::move(format);
  out = {};
  out.format = owner->format.c_str();
  out.name = owner->name.c_str();
  out.flags = nullable ? ARROW_FLAG_NULLABLE : 0;
  hand_over(std::move(owner), out);
}

void fill_array(std::unique_ptr<Owner<ArrowArray>> owner, std::size_t rows, std::size_t nulls,
                ArrowArray& out) {
  out = {};
  out.length = static_cast<i64>(rows);
  out.null_count = static_cast<i64>(nulls);
  out.n_buffers = static_cast<i64>(owner->buffers.size());
  out.buffers = owner->buffers.data();
  hand_over(std::move(owner), out);
}

void describe_field(const Field& field, ArrowSchema& out) {
  const bool list = field.list_size != 0;
  auto owner = std::make_unique<Owner<ArrowSchema>>(list ? 1 : 0);
  const char* format = traits_of(field.type).arrow_format;
  if (list) fill_schema(std::make_unique<Owner<ArrowSchema>>(), "element", format, false, owner->children[0]);
  fill_schema(std::move(owner), field.name, list ? "+w:" + std::to_string(field.list_size) : format,
              field.nullable, out);
}

/// Arrow has one offset for all of a column's buffers, so a first bit moves the others back.
void share_column(const Field& field, const Column& column, std::size_t rows,
                  const std::shared_ptr<const void>& storage, ArrowArray& out) {
  const bool list = field.list_size != 0;
  auto owner = std::make_unique<Owner<ArrowArray>>(list ? 1 : 0);
  owner->storage = storage;
  if (list) {
    auto items = std::make_unique<Owner<ArrowArray>>();
    items->storage = storage;
    items->buffers = {nullptr, column.values};
    fill_array(std::move(items), rows * field.list_size, 0, owner->children[0]);
    owner->buffers = {nullptr};
  } else if (column.offsets != nullptr) {
    owner->buffers = {column.validity, column.offsets - column.first_bit, column.values};
  } else {
    owner->buffers = {column.validity,
                      static_cast<const std::byte*>(column.values) - column.first_bit * row_bytes(field)};
  }
  fill_array(std::move(owner), rows, count_nulls(column, rows), out);
  out.offset = column.first_bit;
}

}  // namespace

void export_schema(const Schema& schema, ArrowSchema* out) {
  auto root = std::make_unique<Owner<ArrowSchema>>(schema.size());
  for (std::size_t index = 0; index < schema.size(); ++index)
    describe_field(schema[index], root->children[index]);
  fill_schema(std::move(root), "", "+s", false, *out);
}

void export_table(const Context& context, const Table& table, ArrowArray* out) {
  require_on_host(table);
  struct Shared {
    Table table;
    TextColumns texts;
  };
  const Schema& schema = table.schema();
  const auto is_spelled = [](const Field& field) {
    return field.type == Type::address || field.type == Type::label;
  };
  std::vector<Speller> spellers;
  for (std::size_t index = 0; index < schema.size(); ++index) {
    if (is_spelled(schema[index])) spellers.push_back(speller_of(schema[index], table.column(index)));
  }
  const auto shared = std::make_shared<const Shared>(
      Shared{.table = table, .texts = spell_columns(context.resources(), table.rows(), spellers)});

  auto root = std::make_unique<Owner<ArrowArray>>(schema.size());
  root->buffers = {nullptr};
  auto text = shared->texts.columns.begin();
  for (std::size_t index = 0; index < schema.size(); ++index) {
    const Column& column = table.column(index);
    share_column(schema[index], is_spelled(schema[index]) ? *text++ : column, table.rows(), shared,
                 root->children[index]);
  }
  fill_array(std::move(root), table.rows(), 0, *out);
}

}  // namespace wiremill
