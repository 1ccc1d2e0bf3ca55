#include "cpu/program.hpp"

#include "core/host_memory.hpp"
#include "cpu/absorb.hpp"
#include "cpu/indexed.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::size_t varying = ~std::size_t{0};
constexpr Destination nowhere;
constexpr std::size_t short_row = 128;
constexpr std::int64_t one_pass_block = 8192;
// What is repeated along the rows takes a vector for each, and has to stay in L1.
constexpr std::int64_t most_rows = 64;

// A wide load of fields that were just stored one by one waits for every earlier store to reach the cache. That
// measured a tenth of a softmax, so small structures are built in place, passed by reference, or copied thus.
void copy_fields(const Source& from, Source& to) {
  to.data = from.data;
  to.mask = from.mask;
  to.row_step = from.row_step;
}

std::size_t padded(std::size_t bytes) { return round_up(bytes + gather_overrun, host_alignment); }

}  // namespace

bool streams_well(const Destination& out, std::size_t length, std::size_t element_bytes) {
  constexpr std::size_t shortest_ragged_row = 4096;
  const std::uintptr_t ends = reinterpret_cast<std::uintptr_t>(out.data) | (out.row_step | length) * element_bytes;
  return ends % host_alignment == 0 || length * element_bytes >= shortest_ragged_row;
}

std::byte* Workspace::get(std::size_t bytes) {
  if (bytes > bytes_) memory_ = allocate_host(bytes);
  bytes_ = std::max(bytes_, bytes);
  return static_cast<std::byte*>(memory_.get());
}

std::byte* thread_workspace(std::size_t bytes) {
  thread_local Workspace workspace;
  return workspace.get(bytes);
}

Program::Program(Elements elements, const KernelTable& kernels, std::int64_t block, bool by_rows)
    : elements_(std::move(elements)), kernels_(kernels), block_(block), prefers_whole_rows_(by_rows) {
  const std::vector<FormulaKernel> converting = absorb_conversions(elements_.tape, kernels);
  const Tape& tape = elements_.tape;
  bool in_place = !by_rows;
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
      scalars_.emplace_back();
      for (std::size_t lane = 0; lane < max_lanes; ++lane) {
        store_element(step.dtype, &scalars_[instruction.place], lane, tape.scalars[step.source]);
      }
    } else if (step.kind == Step::Kind::convert) {
      instruction.formula = kernels.convert(tape.steps[step.arguments[0]].dtype, step.dtype);
    } else if (step.name.empty()) {
      instruction.action = Action::open;
    } else {
      const FormulaKernel absorbing = converting[instructions_.size()];
      instruction.formula = absorbing != nullptr ? absorbing : kernels.formula(step.name, step.dtype);
    }
    instruction.step = &step;
    if (!step.arguments.empty()) instruction.argument_size = instructions_[step.arguments[0]].size;
    passes_ += step.arguments.empty() ? 0 : 1;
    instructions_.push_back(std::move(instruction));
  }
  // Blocks of whole rows can use a repeated row where it lies.
  for (Instruction& each : instructions_) {
    if (each.action == Action::periodic && prefers_whole_rows_ && each.operand->strides.back() == 1 &&
        elements_.shape.back() >= static_cast<std::int64_t>(max_lanes))
      each.action = Action::strided;
  }
  // Prefetching costs 10% to 30% on data in cache.
  std::size_t read = 0;
  for (const Operand& operand : elements_.operands) {
    if (operand.buffer == counting_buffer || elements_.size() == 0) continue;
    const Extent extent = operand.bounds.value_or(extent_of(elements_.shape, operand.strides, 0, elements_.size() - 1));
    read += size_of(operand.dtype, std::min(extent.high - extent.low + 1, elements_.size()));
  }
  reads_far_ = 2 * read >= streaming_traffic;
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

// Packs an operand's elements.
void Program::gather(const Instruction& load, const std::byte* base, std::int64_t position, std::size_t count,
                     std::byte* out) const {
  const Shape& strides = load.operand->strides;
  const auto size = static_cast<std::int64_t>(load.size);
  for_each_rectangle(elements_.shape, strides, position, static_cast<std::int64_t>(count),
                     [&](std::int64_t done, std::int64_t offset, std::size_t rows, std::size_t length) {
                       load.gather({base + offset * size, rows, length, row_stride_of(strides), strides.back()},
                                   out + done * size);
                     });
}

std::int64_t Program::next_count(std::int64_t position, std::int64_t limit) const {
  const Shape& shape = elements_.shape;
  const std::int64_t length = shape.back();
  if (!prefers_whole_rows_ || length < static_cast<std::int64_t>(max_lanes)) return limit;
  const std::int64_t column = position % length;
  if (column != 0 || limit <= length) return std::min(limit, length - column);
  const std::int64_t height = shape[shape.size() - 2];
  return std::min({limit / length, height - position / length % height, most_rows}) * length;
}

Program::Cursor::Cursor(const Program& program, Addresses addresses, std::byte* workspace, const Upcoming& upcoming)
    : program_(program),
      addresses_(addresses),
      registers_(reinterpret_cast<Source*>(workspace)),
      workspace_(workspace),
      upcoming_{upcoming.data, upcoming.element_bytes} {}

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
  const std::ptrdiff_t row_stride = block.rows > 1 ? row_stride_of(strides) : 0;
  if (strides.back() == 1) return {base, varying, row_stride};
  instruction.gather({base, block.rows, max_lanes, row_stride, 0}, own);
  return {own, 0, block.rows > 1 ? static_cast<std::ptrdiff_t>(max_lanes) : 0};
}

Source Program::Cursor::load_displaced(const Instruction& instruction, const Block& block, void* out) const {
  const Operand& operand = *instruction.operand;
  const Elements& elements = program_.elements_;
  const Positions positions{elements.shape, block.position, static_cast<std::int64_t>(block.count())};
  Source displacements;
  copy_fields(registers_[instruction.arguments[0]], displacements);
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
  cpu::load_displaced(program_.kernels_, operand, addresses_[operand.buffer], positions, displacements,
                      instruction.argument_size, to);
  return block.dense(to);
}

Source Program::Cursor::check(const Instruction& instruction, const Block& block, void* out) const {
  const auto size = std::get<std::int64_t>(program_.elements_.tape.scalars[instruction.step->source]);
  const auto run_kernel = [&](const void* from, void* to, std::size_t count) {
    check_indices(program_.kernels_, *instruction.step, size, from, instruction.argument_size, count, to);
  };
  const Source& from = registers_[instruction.arguments[0]];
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

Upcoming Program::Cursor::upcoming_for(const Instruction& instruction, const Source* arguments, std::int64_t position,
                                       std::size_t length) const {
  if (upcoming_.data != nullptr && &instruction == &program_.instructions_.back()) {
    return {upcoming_.data + position * upcoming_.element_bytes, upcoming_.element_bytes,
            static_cast<std::ptrdiff_t>(length)};
  }
  // Short rows leave the hardware's prefetcher behind, even in the last cache.
  const bool helps = program_.reads_far_ || (program_.prefers_whole_rows_ && length <= short_row);
  for (std::size_t i = 0; helps && i < instruction.arguments.size(); ++i) {
    const Instruction& source = program_.instructions_[instruction.arguments[i]];
    if (arguments[i].mask == 0 || source.operand == nullptr || source.action == Action::periodic) continue;
    return {static_cast<const std::byte*>(arguments[i].data) + prefetch_distance, source.size, arguments[i].row_step};
  }
  return {};
}

Source Program::Cursor::apply(const Instruction& instruction, const Block& block, const Destination& out) const {
  Source arguments[max_arguments];
  std::size_t mask = 0;
  bool flat = true;
  for (std::size_t i = 0; i < instruction.arguments.size(); ++i) {
    copy_fields(registers_[instruction.arguments[i]], arguments[i]);
    mask |= arguments[i].mask;
    flat &= block.is_flat(arguments[i]);
  }
  std::byte* const own = workspace_ + instruction.place;
  if (mask == 0 && out.data == nullptr) {
    // What is the same along each row is computed for one vector of it.
    instruction.formula(arguments, {flat ? 1 : block.rows, max_lanes, {own, max_lanes}});
    return {own, 0, flat ? 0 : static_cast<std::ptrdiff_t>(max_lanes)};
  }
  const auto length = static_cast<std::ptrdiff_t>(block.length);
  // What cannot be streamed out as it is computed is streamed out afterwards.
  const bool direct = out.data != nullptr &&
                      (!out.stream || flat || !block.is_flat(out) || streams_well(out, block.length, instruction.size));
  void* const to = direct ? out.data : own;
  flat &= !direct || block.is_flat(out);
  instruction.formula(arguments, {flat ? 1 : block.rows,
                                  flat ? block.count() : block.length,
                                  {to, direct ? out.row_step : length, direct && out.stream},
                                  upcoming_for(instruction, arguments, block.position, length)});
  return block.dense(to);
}

// Runs every instruction. The last one writes to `out`, if there is one and it can.
const Source& Program::Cursor::evaluate(const Block& block, const Destination& out) {
  void* const plain_out = out.stream || !block.is_flat(out) ? nullptr : out.data;
  Source* result = registers_;
  for (const Instruction& instruction : program_.instructions_) {
    const bool last = &instruction == &program_.instructions_.back();
    if (instruction.action == Action::formula) {
      new (result++) Source(apply(instruction, block, last ? out : nowhere));
    } else if (instruction.action == Action::check) {
      new (result++) Source(check(instruction, block, last ? plain_out : nullptr));
    } else if (instruction.action == Action::displaced) {
      new (result++) Source(load_displaced(instruction, block, last ? plain_out : nullptr));
    } else if (instruction.action == Action::scalar) {
      new (result++) Source{program_.scalars_.data() + instruction.place, 0, 0};
    } else if (instruction.action != Action::open) {
      new (result++) Source(load(instruction, block));
    }
  }
  periods_filled_ = true;
  return result[-1];
}

// A register as consecutive elements.
const void* Program::Cursor::packed(const Source& result, DType dtype, const Block& block) const {
  if (result.mask != 0 && block.is_flat(result)) return result.data;
  std::byte* const own = workspace_ + program_.packed_place_;
  program_.kernels_.gather(dtype)({result.data, block.rows, block.length, result.row_step, result.mask != 0}, own);
  return own;
}

const void* Program::Cursor::read(std::int64_t position, std::size_t count) {
  const Block block = block_at(position, count);
  return packed(evaluate(block, nowhere), program_.elements_.tape.dtype(), block);
}

void Program::Cursor::write(std::int64_t position, std::size_t count, const Destination& out) {
  const Block block = block_at(position, count);
  const Source& result = evaluate(block, out);
  if (result.data == out.data) return;
  const DType dtype = program_.elements_.tape.dtype();
  const bool at_once = block.is_flat(out) && ((result.mask != 0 && block.is_flat(result)) ||
                                              (out.stream && !streams_well(out, block.length, size_of(dtype))));
  program_.kernels_.copy(dtype)(at_once
                                    ? Rows{packed(result, dtype, block), 1, count, 0, 1}
                                    : Rows{result.data, block.rows, block.length, result.row_step, result.mask != 0},
                                out);
}

void Program::Cursor::fold(RowFolder folder, std::int64_t position, std::size_t rows, std::size_t length, void* kept,
                           States states, double p) {
  const Block block = block_at(position, rows * length);
  evaluate(block, nowhere);
  const Instruction& open = program_.instructions_.back();
  Source arguments[max_arguments];
  for (std::size_t i = 0; i < open.arguments.size(); ++i) {
    copy_fields(registers_[open.arguments[i]], arguments[i]);
    if (block.length == length || (arguments[i].mask == 0 && block.is_flat(arguments[i]))) continue;
    const DType dtype = program_.instructions_[open.arguments[i]].step->dtype;
    arguments[i] = {packed(arguments[i], dtype, block), varying, static_cast<std::ptrdiff_t>(length)};
  }
  folder(arguments, {rows, length, {kept}, upcoming_for(open, arguments, position, length)}, states, p);
}

}  // namespace opkiln::cpu
