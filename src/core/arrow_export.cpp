#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "core/portable.hpp"
#include "core/resources.hpp"
#include "core/text.hpp"
#include "wiremill/arrow.hpp"
#include "wiremill/error.hpp"

namespace wiremill {
namespace {

/// The private data of an ArrowSchema or ArrowArray. A consumer may move a child out and release it
/// later, so each node owns everything that it points to.
template <class Node>
struct Owner {
  std::string name;
  std::vector<const void*> buffers;
  std::vector<std::shared_ptr<const void>> storage;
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

void fill_schema(std::unique_ptr<Owner<ArrowSchema>> owner, const char* format, bool nullable,
                 ArrowSchema& out) {
  out = {};
  out.format = format;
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

const char* format_of(Type type) {
  switch (type) {
    case Type::int16: return "s";
    case Type::int32: return "i";
    case Type::int64: return "l";
    case Type::float64: return "g";
    case Type::timestamp: return "tsn:UTC";
    case Type::address:
    case Type::label: break;
  }
  return "u";
}

std::size_t count_nulls(const Column& column, std::size_t rows) {
  if (column.validity == nullptr) return 0;
  std::size_t values = 0;
  std::size_t row = 0;
  for (u64 word = 0; row + 64 <= rows; row += 64) {
    std::memcpy(&word, column.validity + row / 8, sizeof word);
    values += std::popcount(word);
  }
  for (; row < rows; ++row) values += column.has_value(row) ? 1 : 0;
  return rows - values;
}

/// Adds the offsets and characters of a column's text to `owner`.
void add_text_buffers(Resources& resources, const Field& field, const Column& column, std::size_t rows,
                      Owner<ArrowArray>& owner) {
  constexpr std::size_t piece_rows = 4096;
  if (rows * max_text_bytes(field) > std::numeric_limits<i32>::max()) {
    throw UsageError("column '" + field.name + "' has too much text for one Arrow batch");
  }
  const Block offset_block = resources.memory->allocate((rows + 1) * sizeof(i32));
  auto* offsets = reinterpret_cast<i32*>(offset_block.get());
  offsets[0] = 0;

  std::vector<std::string> pieces(divide_up(rows, piece_rows));
  std::vector<std::size_t> starts(pieces.size() + 1);
  const auto end_of = [&](std::size_t piece) { return smaller(rows, (piece + 1) * piece_rows); };
  resources.pool.for_each(pieces.size(), [&](std::size_t piece, unsigned) {
    std::string& text = pieces[piece];
    text.resize((end_of(piece) - piece * piece_rows) * max_text_bytes(field));
    char* out = text.data();
    for (std::size_t row = piece * piece_rows; row < end_of(piece); ++row) {
      if (column.has_value(row)) out = write_value(out, field, column, row);
      offsets[row + 1] = static_cast<i32>(out - text.data());
    }
    text.resize(out - text.data());
    starts[piece + 1] = text.size();
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const Block characters = resources.memory->allocate(starts.back());
  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    std::memcpy(characters.get() + starts[piece], pieces[piece].data(), pieces[piece].size());
    for (std::size_t row = piece * piece_rows; row < end_of(piece); ++row) {
      offsets[row + 1] += static_cast<i32>(starts[piece]);
    }
  }
  for (const Block& block : {offset_block, characters}) {
    owner.buffers.push_back(block.get());
    owner.storage.push_back(block);
  }
}

}  // namespace

void export_schema(const Schema& schema, ArrowSchema* out) {
  auto root = std::make_unique<Owner<ArrowSchema>>(schema.size());
  for (std::size_t index = 0; index < schema.size(); ++index) {
    auto child = std::make_unique<Owner<ArrowSchema>>();
    child->name = schema[index].name;
    fill_schema(std::move(child), format_of(schema[index].type), schema[index].nullable,
                root->children[index]);
  }
  fill_schema(std::move(root), "+s", false, *out);
}

void export_table(const Context& context, const Table& table, ArrowArray* out) {
  const auto shared = std::make_shared<const Table>(table);
  auto root = std::make_unique<Owner<ArrowArray>>(table.schema().size());
  root->buffers = {nullptr};
  for (std::size_t index = 0; index < table.schema().size(); ++index) {
    const Field& field = table.schema()[index];
    const Column& column = table.column(index);
    auto child = std::make_unique<Owner<ArrowArray>>();
    child->storage = {shared};
    child->buffers = {column.validity};
    if (field.type == Type::address || field.type == Type::label) {
      add_text_buffers(context.resources(), field, column, table.rows(), *child);
    } else {
      child->buffers.push_back(column.values);
    }
    fill_array(std::move(child), table.rows(), count_nulls(column, table.rows()), root->children[index]);
  }
  fill_array(std::move(root), table.rows(), 0, *out);
}

}  // namespace wiremill
