#include "cpu/program.hpp"

#include <cstring>

#include "core/host_memory.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::size_t varying = ~std::size_t{0};
constexpr std::size_t max_arguments = 8;

std::size_t padded(std::size_t bytes) { return round_up(bytes + gather_overrun, host_alignment); }

}  // namespace

std::byte* thread_workspace(std::size_t bytes) {
  struct Workspace {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };
  thread_local Workspace workspace;
  if (bytes > workspace.bytes) workspace = {allocate_host(bytes), bytes};
  return static_cast<std::byte*>(workspace.memory.get());
}

Program::Program(Elements elements, const KernelTable& kernels, std::int64_t block)
    : elements_(std::move(elements)), kernels_(kernels), block_(block) {
  const Tape& tape = elements_.tape;
  bool in_place = true;
  for (const Step& step : tape.steps) {
    Instruction instruction{.action = Action::formula, .size = size_of(step.dtype), .arguments = step.arguments};
    if (step.kind == Step::Kind::load) {
      instruction = load_instruction(elements_.operands[step.source]);
      const bool uniform = period_of(elements_.shape, instruction.operand->strides) == 1;
      in_place &= instruction.action == Action::dense || (uniform && tape.steps.size() > 1);
      prefers_whole_rows_ |= instruction.action == Action::strided && !uniform;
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
      instruction.formula = kernels.formula(step.name, step.dtype);
    }
    passes_ += step.arguments.empty() ? 0 : 1;
    instructions_.push_back(std::move(instruction));
  }
  const Action last = instructions_.back().action;
  single_pass_ = in_place && passes_ <= 1 && (last == Action::formula || last == Action::dense);
  assign_places();
}

Program::Instruction Program::load_instruction(const Operand& operand) const {
  Instruction load{.action = Action::strided, .size = size_of(operand.dtype), .operand = &operand};
  load.gather = kernels_.gather(operand.dtype);
  load.period = period_of(elements_.shape, operand.strides);
  if (load.period > 1 && load.period <= block_ && elements_.size() >= 8 * block_) load.action = Action::periodic;
  if (is_dense(elements_.shape, operand.strides)) load.action = Action::dense;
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
      const bool owns_block = source.action == Action::strided || !source.arguments.empty();
      if (owns_block && last_reader[argument] == i && std::ranges::count(spent, &source) == 0) spent.push_back(&source);
    }
  }
  spread_place_ = workspace_bytes_;
  workspace_bytes_ += padded(block_ * instructions_.back().size);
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

Source Program::load_strided(const Instruction& load, const std::byte* base, std::int64_t position, std::size_t count,
                             std::byte* block) const {
  const Shape& shape = elements_.shape;
  const Shape& strides = load.operand->strides;
  const bool within_row =
      load.period == 1 || position % shape.back() + static_cast<std::int64_t>(count) <= shape.back();
  if (within_row && (strides.back() == 0 || strides.back() == 1)) {
    if (load.period > 1) base += offset_at(shape, strides, position) * static_cast<std::int64_t>(load.size);
    if (strides.back() == 1) return {base, varying};
    load.gather({base, 1, max_lanes, 0, 0}, block);
    return {block, 0};
  }
  gather(load, base, position, count, block);
  return {block, varying};
}

Program::Cursor::Cursor(const Program& program, Addresses addresses, std::byte* workspace)
    : program_(program),
      addresses_(addresses),
      registers_(reinterpret_cast<Source*>(workspace)),
      workspace_(workspace) {}

// Runs every instruction. The last one writes to `out`, if there is one and it can.
Source Program::Cursor::evaluate(std::int64_t position, std::size_t count, void* out, bool stream) {
  Source* result = registers_;
  for (const Instruction& instruction : program_.instructions_) {
    std::byte* const block = workspace_ + instruction.place;
    const auto size = static_cast<std::int64_t>(instruction.size);
    if (instruction.action == Action::scalar) {
      *result = {program_.scalars_.data() + instruction.place, 0};
    } else if (instruction.operand != nullptr) {
      const std::byte* const base = addresses_[instruction.operand->buffer] + instruction.operand->offset * size;
      if (instruction.action == Action::dense) {
        *result = {base + position * size, varying};
      } else if (instruction.action == Action::strided) {
        *result = program_.load_strided(instruction, base, position, count, block);
      } else {
        if (!periods_filled_) program_.gather(instruction, base, 0, instruction.period + program_.block_, block);
        *result = {block + position % instruction.period * size, varying};
      }
    } else {
      Source arguments[max_arguments];
      std::size_t mask = 0;
      for (std::size_t i = 0; i < instruction.arguments.size(); ++i) {
        arguments[i] = registers_[instruction.arguments[i]];
        mask |= arguments[i].mask;
      }
      // What depends only on repeated values is computed for one vector.
      const std::size_t needed = mask == 0 ? max_lanes : count;
      const bool is_formula = instruction.action == Action::formula;
      const bool last = &instruction == &program_.instructions_.back();
      const bool direct = last && out != nullptr && (is_formula || (mask != 0 && !stream));
      void* const target = direct ? out : block;
      if (is_formula) {
        instruction.formula(arguments, target, direct ? count : needed, direct && stream);
      } else {
        instruction.convert(arguments[0].data, target, needed);
      }
      *result = {target, direct ? varying : mask};
    }
    ++result;
  }
  periods_filled_ = true;
  return result[-1];
}

// The result as `count` consecutive elements, even if it is one repeated value.
const void* Program::Cursor::spread(Source result, std::size_t count) {
  if (result.mask != 0) return result.data;
  std::byte* const block = workspace_ + program_.spread_place_;
  program_.kernels_.gather(program_.elements_.tape.dtype())({result.data, 1, count, 0, 0}, block);
  return block;
}

const void* Program::Cursor::read(std::int64_t position, std::size_t count) {
  return spread(evaluate(position, count, nullptr, false), count);
}

void Program::Cursor::write(std::int64_t position, std::size_t count, void* out, bool stream) {
  const Source result = evaluate(position, count, out, stream);
  if (result.data == out) return;
  const void* const data = spread(result, count);
  const std::size_t bytes = count * program_.instructions_.back().size;
  if (stream) {
    program_.kernels_.stream_copy(data, out, bytes);
  } else {
    std::memcpy(out, data, bytes);
  }
}

}  // namespace opkiln::cpu
