// What back ends compile: primitives over buffers. No ONNX name gets this far.
#pragma once

#include <variant>

#include "core/shape.hpp"
#include "graph/tape.hpp"
#include "graph/value.hpp"
#include "graph/window.hpp"

namespace opkiln {

struct Buffer {
  // A local buffer lives within one primitive, whose back end finds room for the part that it is working on.
  enum class Role { input, output, constant, scratch, local };

  Role role;
  // Into the run's inputs or outputs, or the graph's constants or scratch slots.
  int index;
  std::size_t bytes;

  // Scratch that is another form of one input. While that input is constant, a back end may compute the form once and
  // keep it in the input's DerivedForms.
  struct Form {
    int input;
    std::string key;
  };
  std::optional<Form> form = {};
};

// The element at coordinates c is at offset + c . strides in the buffer, counted in elements.
struct Operand {
  int buffer;
  DType dtype;
  std::int64_t offset;
  Shape strides;
  // Only where the tape displaces its loads: the offsets that they are kept within.
  std::optional<Extent> bounds = {};

  // Whether the tape reads it straight from memory at each position.
  bool is_plain() const { return buffer != counting_buffer && !bounds; }
};

// A tape evaluated at every position of a shape. Axes that can be merged have been, and at least one is left.
struct Elements {
  Shape shape;
  std::vector<Operand> operands;
  Tape tape;

  std::int64_t size() const { return element_count(shape); }
};

// Writes each element to its own place in a buffer. Several may fill one buffer between them.
struct Map {
  Elements elements;
  Operand destination;
  bool is_whole = true;  // Whether nothing else is in the buffer.

  bool fills_densely() const {
    return is_whole && destination.offset == 0 && is_dense(elements.shape, destination.strides);
  }
};

// A fold of formula/folds.hpp.
struct Fold {
  std::string name;
  double parameter = 0;
  Subnormals subnormals = Subnormals::may_flush;
};

// Folds the elements over every axis after the first `kept`, of which there is at least one of each, and writes the
// epilogue of each result to a dense buffer. The epilogue's only operand is that result.
struct Reduce {
  Elements elements;
  int kept;
  Fold fold;
  Tape epilogue;
  int output;

  std::int64_t outputs() const { return element_count(std::span(elements.shape).first(kept)); }
  std::int64_t length() const { return element_count(std::span(elements.shape).subspan(kept)); }
};

// Takes the elements, which have a lane type, as [outer, length, inner], and writes their running sums or products
// along the middle axis to a dense buffer.
struct Scan {
  Elements elements;
  std::int64_t length;
  std::int64_t inner;
  std::string formula;  // "add" or "multiply".
  bool exclusive;       // Whether each result leaves its own element out.
  int output;

  std::int64_t outer() const { return elements.size() / (length * inner); }
};

// Takes the elements and a dense buffer as rows of `width`, and puts each row of the first at its place in the second,
// as if one after another. The other rows stay as they are.
struct Scatter {
  Elements elements;
  std::int64_t width;
  // A dense buffer with a row of the output for each row of the elements, or -1 to leave that one out.
  int places;
  DType place_type;
  // Rows come in groups of this many, and only those of one group can have the same place.
  std::int64_t rivals;
  // Combines what is there with the element, in a lane type. Without one, the bits are replaced.
  std::string formula;
  int output;
  std::int64_t output_rows;

  std::int64_t rows() const { return elements.size() / width; }
};

// Takes the elements, which have a lane type, as rows of `length`, and writes the int32 positions in each row of its
// first `kept` in order. Equal elements keep their order. The zeros are equal, and NaNs are equal and the largest.
struct Sort {
  Elements elements;
  std::int64_t length;
  std::int64_t kept;
  bool descending;
  int output;

  std::int64_t rows() const { return elements.size() / length; }
};

// Steps that can run a few rows at a time, while those are in cache or in registers: softmax and the norms. Each step
// has `rows` * `length` positions, or is a map with one for each row, and reads from earlier steps only its own row.
// Running the steps one after another gives the same.
struct RowGroup {
  std::vector<std::variant<Map, Reduce>> steps;
  std::int64_t rows;
  std::int64_t length;
};

// The dense buffer that a Product or a Sliding writes, in a lane type. With an epilogue the buffer is local: only that
// map reads it, at its own position, and fills a buffer of as many elements densely.
struct Sums {
  int buffer;
  DType dtype;
  std::optional<Map> epilogue = {};
};

// One side of a Product. Its strides are for the batch's axes and then the matrix's two.
struct Factor {
  Operand operand;
  // Only for bytes: subtracted from each. Its strides are for the batch's axes and then for a's rows or b's columns.
  std::optional<Operand> zero = {};
};

// Multiplies a, [batch..., rows, depth], by b, [batch..., depth, columns]. The sums are float32 for factors of any
// shorter floats, float64 for float64, and int32 for int8 and uint8.
struct Product {
  Shape batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Factor a;
  Factor b;
  // Makes it a convolution over three axes. b is then [batch..., channels, input] with a last stride of 1, and stands
  // for the matrix whose rows are the channels' taps and whose columns are the outputs. A tap outside counts as 0.
  std::optional<Window> window;
  Sums sums;

  std::int64_t size() const { return element_count(batch) * rows * columns; }
};

// Folds each window of each plane of a dense [batch, channels, input] of floats in float32, over three axes. Taps
// outside are left out.
struct Sliding {
  std::int64_t batch;
  std::int64_t channels;
  Operand input;
  Window window;
  std::string fold;                // "sum" or "maximum".
  std::optional<Operand> weights;  // Of a sum: dense [channels, kernel].
  Sums sums;

  std::int64_t size() const { return batch * channels * element_count(window.output); }
};

// softmax(adjusted(scale * q k^T)) v for floats, in float32 and with no memory for the scores. A query whose every
// score is -infinity gives zeros. Each operand's strides are for the batch's axes and then two more, of which the last
// is 1.
struct Attention {
  Shape batch;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t depth;
  std::int64_t value_depth;
  Operand q;  // [queries, depth]
  Operand k;  // [keys, depth]
  Operand v;  // [keys, value_depth]
  double scale;
  // Query i sees only the keys up to i + diagonal, which is not negative.
  std::optional<std::int64_t> diagonal;
  // Gives float32 over [batch..., queries, keys], and loads the scaled score at its own position from `scores`.
  std::optional<Elements> adjusted;
  int scores;           // A local buffer.
  Operand destination;  // [queries, value_depth]. It fills its buffer.
};

using Primitive = std::variant<Map, Reduce, Scan, Scatter, Sort, RowGroup, Product, Sliding, Attention>;

// A group's steps as primitives of their own.
std::vector<Primitive> steps_of(const RowGroup& group);

// The buffers that a primitive reads, and those that it writes.
std::vector<int> reads_of(const Primitive& primitive);
std::vector<int> writes_of(const Primitive& primitive);

std::vector<const Tape*> tapes_of(const Primitive& primitive);

std::string to_string(const Primitive& primitive);

struct Graph {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  std::vector<Tensor> constants;
  // The bytes in each slot. Scratch buffers that are never live at the same time share one.
  std::vector<std::size_t> scratch;
  std::vector<Buffer> buffers;
  // In the order that they run. None has an empty output.
  std::vector<Primitive> primitives;
};

// Whether an output may be the very same memory as an input: each element is read only to compute its replacement.
bool can_run_in_place(const Graph& graph, int input, int output);

}  // namespace opkiln
