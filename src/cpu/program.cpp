#include "cpu/program.hpp"

#include <cstring>

#include "core/host_memory.hpp"
#include "cpu/absorb.hpp"
#include "cpu/indexed.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::size_t varying = ~std::size_t{0};
constexpr std::size_t max_arguments = 8;
constexpr std::int64_t one_pass_block = 8192;
// What is repeated along the rows takes a vector for each, and has to stay in L1.
constexpr std::int64_t most_rows = 64;
// Rows at least this long that are streamed out get blocks of their own, so that they go as they are computed.
constexpr std::int64_t shortest_lone_row = 512;

std::size_t padded(std::size_t bytes) { return round_up(bytes + gather_overrun, host_alignment); }

}  // namespace

std::byte* Workspace::get(std::size_t bytes) {
  if (bytes > bytes_) memory_ = allocate_host(bytes);
  bytes_ = std::max(bytes_, bytes);
  return static_cast<std::byte*>(memory_.get());
}

std::byte* thread_workspace(std::size_t bytes) {
  thread_local Workspace workspace;
  return workspace.get(bytes);
}

Program::Program(Elements elements, const KernelTable& kernels, std::int64_t block)
    : elements_(std::move(elements)), kernels_(kernels), block_(block) {
  const std::vector<FormulaKernel> converting = absorb_conversions(elements_.tape, kernels);
  const Tape& tape = elements_.tape;
  bool in_place = true;
  for (const Step& step : tape.steps) {
    Instruction instruction{.action = Action::formula, .size = size_of(step.dtype), .arguments = step.arguments};
    if (step.kind == Step::Kind::load) {
      instruction = load_instruction(elements_.operands[step.source]);
      instruction.arguments = step.arguments;
      const bool uniform = period_of(elements_.shape, instruction.operand->strides) == 1;
      const bool strided = instruction.action == Action::strided;
      in_place &= instruction.action == Action::dense || (strided && uniform && tape.steps.size() > 1);
      prefers_whole_rows_ |= (strided && !uniform) || instruction.action == Action::displaced;
    } else if (step.kind == Step::Kind::check) {
      instruction.action = Action::check;
    } else if (step.kind == Step::Kind::scalar) {
      instruction.action = Action::scalar;
      instruction.place = scalars_.size();
      scalars_.resize(scalars_.size() + max_lanes * instruction.size);
      for (std::size_t lane = 0; lane < max_lanes; ++lane) {
        store_element(step.dtype, &scalars_[instruction.place], lane, tape.scalars[step.source]);
      }
    } else if (step.kind == Step::Kind::convert) {
      instruction.action = Action::convert;
      instruction.convert = kernels.convert(tape.steps[step.arguments[0]].dtype, step.dtype);
    } else {
      const FormulaKernel absorbing = converting[instructions_.size()];
      instruction.formula = absorbing != nullptr ? absorbing : kernels.formula(step.name, step.dtype);
    }
    instruction.step = &step;
    if (!step.arguments.empty()) instruction.argument_size = instructions_[step.arguments[0]].size;
    passes_ += step.arguments.empty() ? 0 : 1;
    instructions_.push_back(std::move(instruction));
  }
  const Action last = instructions_.back().action;
  single_pass_ = in_place && passes_ <= 1 && (last == Action::formula || last == Action::dense);
  // With one pass and no operand to gather, nothing has to stay in L1, and longer blocks cost less to set up.
  const auto stays_in_place = [&](const Instruction& each) {
    if (each.action != Action::strided) return each.action != Action::periodic && each.action != Action::counting;
    const std::int64_t stride = each.operand->strides.back();
    return (stride == 0 || stride == 1) && elements_.shape.back() >= static_cast<std::int64_t>(max_lanes);
  };
  if (passes_ <= 1 && std::ranges::all_of(instructions_, stays_in_place)) block_ = std::max(block_, one_pass_block);
  assign_places();
}

Program::Instruction Program::load_instruction(const Operand& operand) const {
  Instruction load{.action = Action::strided, .size = size_of(operand.dtype), .operand = &operand};
  load.gather = kernels_.gather(operand.dtype);
  load.period = period_of(elements_.shape, operand.strides);
  if (load.period > 1 && load.period <= block_ && elements_.size() >= 8 * block_) load.action = Action::periodic;
  if (is_dense(elements_.shape, operand.strides)) load.action = Action::dense;
  if (!operand.is_plain()) load.action = operand.bounds ? Action::displaced : Action::counting;
  return load;
}

// Lays out the workspace: the registers, and then blocks, each reused once its last reader has run.
void Program::assign_places() {
  std::vector<std::size_t> last_reader(instructions_.size(), instructions_.size());
  for (std::size_t i = 0; i < instructions_.size(); ++i) {
    for (const int argument : instructions_[i].arguments) last_reader[argument] = i;
  }
  workspace_bytes_ = padded(instructions_.size() * sizeof(Source));
  std::vector<const Instruction*> spent;
  for (std::size_t i = 0; i < instructions_.size(); ++i) {
    Instruction& instruction = instructions_[i];
    if (instruction.action == Action::scalar || instruction.action == Action::dense) continue;
    const bool lasting = instruction.action == Action::periodic;
    const auto reusable = std::ranges::find(spent, instruction.size, &Instruction::size);
    if (reusable != spent.end() && !lasting) {
      instruction.place = (*reusable)->place;
      spent.erase(reusable);
    } else {
      instruction.place = workspace_bytes_;
      workspace_bytes_ += padded((block_ + (lasting ? instruction.period : 0)) * instruction.size);
    }
    for (const int argument : instruction.arguments) {
      const Instruction& source = instructions_[argument];
      const bool owns_block =
          source.action == Action::strided || source.action == Action::counting || !source.arguments.empty();
      if (owns_block && last_reader[argument] == i && std::ranges::count(spent, &source) == 0) spent.push_back(&source);
    }
  }
  packed_place_ = workspace_bytes_;
  workspace_bytes_ += padded(block_ * sizeof(std::uint64_t));
}

// Packs an operand's elements, by as few runs over the last two axes as cover them.
void Program::gather(const Instruction& load, const std::byte* base, std::int64_t position, std::size_t count,
                     std::byte* out) const {
  const Shape& shape = elements_.shape;
  const Shape& strides = load.operand->strides;
  const std::size_t rank = shape.size();
  const auto length = static_cast<std::size_t>(shape.back());
  const std::size_t height = rank > 1 ? shape[rank - 2] : 1;
  std::size_t column = position % length;
  std::size_t row = position / length % height;
  const std::byte* from = nullptr;
  while (count > 0) {
    if (from == nullptr) from = base + offset_at(shape, strides, position) * static_cast<std::int64_t>(load.size);
    Rows rows{from, 1, std::min(length - column, count), rank > 1 ? strides[rank - 2] : 0, strides.back()};
    if (rows.length == length) rows.count = std::min(count / length, height - row);
    load.gather(rows, out);
    const std::size_t done = rows.count * rows.length;
    out += done * load.size;
    position += done;
    count -= done;
    row += rows.count;
    from +=
        (static_cast<std::int64_t>(rows.count) * rows.row_stride - static_cast<std::int64_t>(column) * rows.stride) *
        static_cast<std::int64_t>(load.size);
    column = 0;
    if (row == height) {
      row = 0;
      from = nullptr;
    }
  }
}

std::int64_t Program::next_count(std::int64_t position, std::int64_t limit, bool stream) const {
  const Shape& shape = elements_.shape;
  const std::int64_t length = shape.back();
  if (!prefers_whole_rows_ || length < static_cast<std::int64_t>(max_lanes)) return limit;
  const std::int64_t column = position % length;
  if (column != 0 || (stream && length >= shortest_lone_row) || limit <= length)
    return std::min(limit, length - column);
  const std::int64_t height = shape[shape.size() - 2];
  return std::min({limit / length, height - position / length % height, most_rows}) * length;
}

Program::Cursor::Cursor(const Program& program, Addresses addresses, std::byte* workspace)
    : program_(program),
      addresses_(addresses),
      registers_(reinterpret_cast<Source*>(workspace)),
      workspace_(workspace) {}

Program::Cursor::Block Program::Cursor::block_at(std::int64_t position, std::size_t count) const {
  if (!program_.prefers_whole_rows_) return {position, 1, count, false};
  const Shape& shape = program_.elements_.shape;
  const auto length = static_cast<std::size_t>(shape.back());
  const std::size_t column = position % length;
  if (column + count <= length) return {position, 1, count, true};
  const std::size_t height = shape[shape.size() - 2];
  const bool whole_rows = column == 0 && length >= max_lanes && count % length == 0 &&
                          position / length % height + count / length <= height;
  return whole_rows ? Block{position, count / length, length, true} : Block{position, 1, count, false};
}

Source Program::Cursor::load(const Instruction& instruction, const Block& block) {
  const auto size = static_cast<std::int64_t>(instruction.size);
  std::byte* const own = workspace_ + instruction.place;
  if (instruction.action == Action::counting) {
    fill_coordinates(*instruction.operand,
                     {program_.elements_.shape, block.position, static_cast<std::int64_t>(block.count())}, own);
    return block.dense(own);
  }
  const std::byte* base = addresses_[instruction.operand->buffer] + instruction.operand->offset * size;
  if (instruction.action == Action::dense) return block.dense(base + block.position * size);
  if (instruction.action == Action::periodic) {
    if (!periods_filled_) program_.gather(instruction, base, 0, instruction.period + program_.block_, own);
    return block.dense(own + block.position % instruction.period * size);
  }
  if (instruction.period == 1) {
    instruction.gather({base, 1, max_lanes, 0, 0}, own);
    return {own, 0, 0};
  }
  const Shape& strides = instruction.operand->strides;
  if (!block.in_rows || (strides.back() != 0 && strides.back() != 1)) {
    program_.gather(instruction, base, block.position, block.count(), own);
    return block.dense(own);
  }
  base += offset_at(program_.elements_.shape, strides, block.position) * size;
  const std::ptrdiff_t row_stride = block.rows > 1 ? strides[strides.size() - 2] : 0;
  if (strides.back() == 1) return {base, varying, row_stride};
  instruction.gather({base, block.rows, max_lanes, row_stride, 0}, own);
  return {own, 0, block.rows > 1 ? static_cast<std::ptrdiff_t>(max_lanes) : 0};
}

Source Program::Cursor::load_displaced(const Instruction& instruction, const Block& block, void* out) const {
  const Operand& operand = *instruction.operand;
  const Elements& elements = program_.elements_;
  const Positions positions{elements.shape, block.position, static_cast<std::int64_t>(block.count())};
  Source displacements = registers_[instruction.arguments[0]];
  const DType index_dtype = elements.tape.steps[instruction.arguments[0]].dtype;
  if (displacements.mask != 0) displacements = block.dense(packed(displacements, index_dtype, block));
  if (displacements.mask == 0 && block.in_rows && block.rows == 1 && operand.strides.back() == 1) {
    // A row that lies whole in the table is used where it is.
    const std::int64_t start = operand.offset + offset_at(elements.shape, operand.strides, block.position) +
                               std::get<std::int64_t>(load_element(index_dtype, displacements.data, 0));
    if (start >= operand.bounds->low && start <= operand.bounds->high + 1 - positions.count) {
      return block.dense(addresses_[operand.buffer] + start * static_cast<std::int64_t>(instruction.size));
    }
  }
  void* const to = out != nullptr ? out : workspace_ + instruction.place;
  cpu::load_displaced(operand, addresses_[operand.buffer], positions, displacements, instruction.argument_size, to);
  return block.dense(to);
}

Source Program::Cursor::convert(const Instruction& instruction, const Block& block, void* out) const {
  const auto run_kernel = [&](const void* from, void* to, std::size_t count) {
    if (instruction.action == Action::convert) return instruction.convert(from, to, count);
    const auto size = std::get<std::int64_t>(program_.elements_.tape.scalars[instruction.step->source]);
    check_indices(*instruction.step, size, from, instruction.argument_size, count, to);
  };
  const Source from = registers_[instruction.arguments[0]];
  std::byte* const own = workspace_ + instruction.place;
  if (from.mask == 0) {
    run_kernel(from.data, own, (from.row_step == 0 ? 1 : block.rows) * max_lanes);
    return {own, 0, from.row_step};
  }
  auto* const to = out != nullptr ? static_cast<std::byte*>(out) : own;
  const std::size_t runs = block.is_flat(from) ? 1 : block.rows;
  for (std::size_t run = 0; run < runs; ++run) {
    const auto step = static_cast<std::ptrdiff_t>(run * instruction.argument_size) * from.row_step;
    run_kernel(static_cast<const std::byte*>(from.data) + step, to + run * block.length * instruction.size,
               runs == 1 ? block.count() : block.length);
  }
  return block.dense(to);
}

Source Program::Cursor::apply(const Instruction& instruction, const Block& block, void* out, bool stream) const {
  Source arguments[max_arguments];
  std::size_t mask = 0;
  bool flat = true;
  for (std::size_t i = 0; i < instruction.arguments.size(); ++i) {
    arguments[i] = registers_[instruction.arguments[i]];
    mask |= arguments[i].mask;
    flat &= block.is_flat(arguments[i]);
  }
  std::byte* const own = workspace_ + instruction.place;
  if (mask == 0 && out == nullptr) {
    // What is the same along each row is computed for one vector of it.
    instruction.formula(arguments, own, flat ? 1 : block.rows, max_lanes, false);
    return {own, 0, flat ? 0 : static_cast<std::ptrdiff_t>(max_lanes)};
  }
  // What cannot be streamed out as it is computed is streamed out afterwards.
  const bool can_stream = flat && reinterpret_cast<std::uintptr_t>(out) % host_alignment == 0;
  void* const to = out != nullptr && (can_stream || !stream) ? out : own;
  instruction.formula(arguments, to, flat ? 1 : block.rows, flat ? block.count() : block.length, stream && to == out);
  return block.dense(to);
}

// Runs every instruction. The last one writes to `out`, if there is one and it can.
Source Program::Cursor::evaluate(const Block& block, void* out, bool stream) {
  Source* result = registers_;
  for (const Instruction& instruction : program_.instructions_) {
    void* const target = &instruction == &program_.instructions_.back() ? out : nullptr;
    if (instruction.action == Action::formula) {
      *result++ = apply(instruction, block, target, stream);
    } else if (instruction.action == Action::convert || instruction.action == Action::check) {
      *result++ = convert(instruction, block, stream ? nullptr : target);
    } else if (instruction.action == Action::displaced) {
      *result++ = load_displaced(instruction, block, stream ? nullptr : target);
    } else if (instruction.action == Action::scalar) {
      *result++ = {program_.scalars_.data() + instruction.place, 0, 0};
    } else {
      *result++ = load(instruction, block);
    }
  }
  periods_filled_ = true;
  return result[-1];
}

// A register as consecutive elements.
const void* Program::Cursor::packed(Source result, DType dtype, const Block& block) const {
  if (result.mask != 0 && block.is_flat(result)) return result.data;
  std::byte* const own = workspace_ + program_.packed_place_;
  program_.kernels_.gather(dtype)({result.data, block.rows, block.length, result.row_step, result.mask != 0}, own);
  return own;
}

const void* Program::Cursor::read(std::int64_t position, std::size_t count) {
  const Block block = block_at(position, count);
  return packed(evaluate(block, nullptr, false), program_.elements_.tape.dtype(), block);
}

void Program::Cursor::write(std::int64_t position, std::size_t count, void* out, bool stream) {
  const Block block = block_at(position, count);
  const Source result = evaluate(block, out, stream);
  if (result.data == out) return;
  const std::size_t bytes = count * program_.instructions_.back().size;
  const void* const data = packed(result, program_.elements_.tape.dtype(), block);
  if (stream) {
    program_.kernels_.stream_copy(data, out, bytes);
  } else {
    std::memcpy(out, data, bytes);
  }
}

}  // namespace opkiln::cpu
