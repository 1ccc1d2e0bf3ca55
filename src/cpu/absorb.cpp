#include "cpu/absorb.hpp"

#include <optional>

namespace opkiln::cpu {
namespace {

bool is_conversion(const Step& step) { return step.kind == Step::Kind::convert; }

// A step that gives what step `last` does, by this formula and in place of the conversions around it.
std::optional<Step> match(const Tape& tape, const Step& last, const Signature& formula,
                          const std::vector<int>& readers) {
  const bool narrows = formula.result != formula.lane;
  if (last.dtype != formula.result || (narrows && (!is_conversion(last) || readers[last.arguments[0]] > 1))) return {};
  const Step& found = narrows ? tape.steps[last.arguments[0]] : last;
  if (found.kind != (formula.name.empty() ? Step::Kind::convert : Step::Kind::formula) || found.name != formula.name ||
      found.dtype != formula.lane)
    return {};
  Step step = found;
  step.dtype = formula.result;
  for (std::size_t i = 0; i < step.arguments.size(); ++i) {
    const Step& argument = tape.steps[step.arguments[i]];
    if (argument.dtype != formula.arguments[i] && is_conversion(argument) && argument.dtype == formula.lane)
      step.arguments[i] = argument.arguments[0];
    if (tape.steps[step.arguments[i]].dtype != formula.arguments[i]) return {};
  }
  return step;
}

}  // namespace

std::vector<FormulaKernel> absorb_conversions(Tape& tape, const KernelTable& kernels) {
  std::vector<int> readers(tape.steps.size());
  for (const Step& step : tape.steps) {
    for (const int argument : step.arguments) ++readers[argument];
  }
  // From the result backwards, which also finds the steps that are still needed.
  std::vector<FormulaKernel> chosen(tape.steps.size());
  std::vector<bool> needed(tape.steps.size());
  for (std::size_t i = tape.steps.size(); i-- > 0;) {
    if (!needed[i] && i + 1 < tape.steps.size()) continue;
    needed[i] = true;
    for (const ConvertingFormula& formula : kernels.converting_formulas()) {
      std::optional<Step> step = match(tape, tape.steps[i], formula.signature, readers);
      if (!step) continue;
      tape.steps[i] = std::move(*step);
      chosen[i] = formula.kernel;
      break;
    }
    for (const int argument : tape.steps[i].arguments) needed[argument] = true;
  }
  std::vector<Step> kept;
  std::vector<int> places(tape.steps.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (!needed[i]) continue;
    places[i] = static_cast<int>(kept.size());
    chosen[kept.size()] = chosen[i];
    for (int& argument : kept.emplace_back(std::move(tape.steps[i])).arguments) argument = places[argument];
  }
  chosen.resize(kept.size());
  tape.steps = std::move(kept);
  return chosen;
}

Step open_step(DType dtype, std::vector<int> arguments) {
  return {.kind = Step::Kind::formula, .dtype = dtype, .arguments = std::move(arguments)};
}

RowFolder absorb_into_fold(Tape& tape, std::string_view fold, const KernelTable& kernels) {
  for (const FoldedFormula& formula : kernels.folded_formulas()) {
    const std::optional<Step> step =
        formula.fold == fold ? match(tape, tape.steps.back(), formula.signature, {}) : std::nullopt;
    if (!step) continue;
    tape.steps.back() = open_step(step->dtype, step->arguments);
    return formula.add_rows;
  }
  return nullptr;
}

}  // namespace opkiln::cpu
