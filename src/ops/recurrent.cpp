// RNN, GRU and LSTM. One product projects the whole input, and the steps are unrolled, both directions at once.
#include <array>
#include <cctype>

#include "ops/windows.hpp"

namespace opkiln {
namespace {

enum Input : std::size_t { x_input, w_input, r_input, bias_input, lengths_input, h_input, c_input, peephole_input };

struct Activation {
  std::string_view name;
  std::string_view formula;
  std::optional<double> alpha = {};
  std::optional<double> beta = {};

  bool operator==(const Activation&) const = default;

  Expr operator()(const Expr& x) const {
    if (name == "Relu") return formula_of("maximum", {x, 0});
    if (name == "Affine") return x * *alpha + *beta;
    if (name == "ThresholdedRelu") return formula_of("if_less", {x, *alpha, 0, x});
    if (name == "ScaledTanh") return formula_of("tanh", {x * *beta}) * *alpha;
    std::vector<Expr> arguments = {x};
    if (alpha) arguments.emplace_back(*alpha);
    if (beta) arguments.emplace_back(*beta);
    return formula_of(std::string(formula), arguments);
  }
};

// With the defaults of those that have parameters.
constexpr std::array known_activations = {
    Activation{"Relu", ""},
    Activation{"Tanh", "tanh"},
    Activation{"Sigmoid", "sigmoid"},
    Activation{"Affine", "", 1, 0},
    Activation{"LeakyRelu", "leaky_relu", 0.01F},
    Activation{"ThresholdedRelu", "", 1},
    Activation{"ScaledTanh", "", 1, 1},
    Activation{"HardSigmoid", "hard_sigmoid", 0.2F, 0.5},
    Activation{"Elu", "elu", 1},
    Activation{"Softsign", "softsign"},
    Activation{"Softplus", "softplus"},
};

using Activations = std::vector<Activation>;

// For each direction. An activation takes the next alpha and the next beta only if it has such a parameter.
std::vector<Activations> activations_of(Node& node, const std::vector<std::string>& defaults, std::size_t directions) {
  using Names = std::vector<std::string>;
  const Names names = node.has("activations") ? *node.find<Names>("activations") : Names();
  // RNN's default has two whatever the direction, and exporters copy it.
  require(names.empty() || names.size() == directions * defaults.size() || (defaults.size() == 1 && names.size() == 2),
          "activations is {}, but needs {} for each of {} directions", names, defaults.size(), directions);
  const auto reals = [&](std::string_view name) {
    return node.find<std::vector<double>>(name).value_or(std::vector<double>());
  };
  std::vector<double> alphas = reals("activation_alpha");
  std::vector<double> betas = reals("activation_beta");
  const auto take = [](std::optional<double>& parameter, std::vector<double>& given) {
    if (!parameter || given.empty()) return;
    parameter = given.front();
    given.erase(given.begin());
  };
  std::vector<Activations> all(directions);
  for (std::size_t i = 0; i < directions * defaults.size(); ++i) {
    const std::string& name = names.empty() ? defaults[i % defaults.size()] : names[i];
    const auto* const found = std::ranges::find_if(known_activations, [&](const Activation& known) {
      return std::ranges::equal(known.name, name,
                                [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
    });
    require(found != known_activations.end(), "{:?} is not an activation that the specification lists", name);
    Activation& activation = all[i / defaults.size()].emplace_back(*found);
    take(activation.alpha, alphas);
    take(activation.beta, betas);
  }
  return all;
}

// Some directions that run together. Values are [directions, batch or 1, features].
struct Layer {
  Builder& builder;
  Activations activations;
  std::optional<double> clip;
  std::int64_t hidden;
  Value r;                    // [directions, hidden, gates * hidden]
  std::optional<Value> rest;  // LSTM's peepholes, or the bias of GRU's hidden gate.
  bool variant;               // input_forget, or linear_before_reset.
  std::optional<Expr> is_running = {};

  Value gate(const Value& gates, int index, int count = 1) const {
    return gates.sliced(2, index * hidden, count * hidden);
  }
  Expr activated(int index, const Expr& x) const {
    return activations[index](clip ? formula_of("clip", {x, -*clip, *clip}) : x);
  }
  // Sequences that do not reach this step keep their state.
  Value advanced(const Value& state, const Expr& next) const {
    return builder.map(is_running ? choose(*is_running, next, state) : next);
  }
};

// Each takes the step's projected input and the states, h first, and gives the next states.
Values rnn_step(const Layer& layer, const Value& x, const Values& states) {
  return {layer.advanced(states[0], layer.activated(0, Expr(layer.builder.multiply(states[0], layer.r)) + x))};
}

Values gru_step(const Layer& layer, const Value& x, const Values& states) {
  Builder& builder = layer.builder;
  const Value& h = states[0];
  const bool resets_last = layer.variant;
  const Value sums = builder.multiply(h, layer.gate(layer.r, 0, resets_last ? 3 : 2));
  const auto opening = [&](int gate) { return layer.activated(0, Expr(layer.gate(sums, gate)) + layer.gate(x, gate)); };
  Expr recalled =
      resets_last ? layer.gate(sums, 2) : builder.multiply(builder.map(opening(1) * h), layer.gate(layer.r, 2));
  if (layer.rest) recalled = recalled + *layer.rest;
  const Expr candidate = layer.activated(1, (resets_last ? opening(1) * recalled : recalled) + layer.gate(x, 2));
  const Expr update = opening(0);
  return {layer.advanced(h, formula_of("sum_of_products", {1 - update, candidate, update, h}))};
}

Values lstm_step(const Layer& layer, const Value& x, const Values& states) {
  enum Gate { input, output, forget, cell };
  const Value sums = layer.builder.map(Expr(layer.builder.multiply(states[0], layer.r)) + x);
  const auto opening = [&](Gate gate, const Value& c) {
    const Expr sum = layer.gate(sums, gate);
    return layer.activated(0, layer.rest ? sum + Expr(c) * layer.gate(*layer.rest, gate) : sum);
  };
  const Expr admitted = opening(input, states[1]);
  const Expr kept = layer.variant ? 1 - admitted : opening(forget, states[1]);
  const Value c = layer.advanced(
      states[1],
      formula_of("sum_of_products", {kept, states[1], admitted, layer.activated(1, layer.gate(sums, cell))}));
  return {layer.advanced(states[0], opening(output, c) * layer.activations[2](c)), c};
}

struct Cell {
  std::int64_t gates;
  std::size_t states;
  std::vector<std::string> activations;
  Values (*step)(const Layer&, const Value&, const Values&);
  std::string_view variant = {};
  // Whether the last gate's recurrent bias is not to be added ahead.
  bool holds_bias_back = false;
};

// The inputs, checked, and the outputs, all in one layout whatever the attribute says.
class Recurrence {
 public:
  Recurrence(Node& node, const Cell& cell)
      : node_(node), cell_(cell), builder_(node.builder()), batch_first_(node.flag("layout")) {
    const Value& x = node.input(x_input);
    const Value& r = node.input(r_input);
    require(x.rank() == 3 && r.rank() == 3, "X has shape {} and R has shape {}, but each needs 3 axes", x.shape,
            r.shape);
    // Version 1 of GRU misspells its default.
    const std::size_t direction =
        node.has("direction") ? option_of(node, "direction", {"forward", "reverse", "bidirectional"}) : 0;
    first_is_reversed_ = direction == 1;
    directions_ = direction == 2 ? 2 : 1;
    steps_ = x.shape[batch_first_ ? 1 : 0];
    batch_ = x.shape[batch_first_ ? 0 : 1];
    hidden_ = r.shape[2];
    const std::int64_t named = node.find<std::int64_t>("hidden_size").value_or(hidden_);
    require(named == hidden_, "hidden_size is {}, but R has shape {}", named, r.shape);
    shaped_input(node, r_input, {directions_, cell.gates * hidden_, hidden_});
    node.ignore("output_sequence");
  }

  Values lower() {
    const DType dtype = node_.input(x_input).dtype;
    const Value projected = project();
    Values outputs = {builder_.empty(dtype, batch_first_ ? Shape{batch_, steps_, directions_, hidden_}
                                                         : Shape{steps_, directions_, batch_, hidden_})};
    while (outputs.size() <= cell_.states) outputs.push_back(builder_.empty(dtype, state_shape()));
    if (node_.has_input(lengths_input)) {
      // As unsigned, a negative length is out of range too.
      const Value given = shaped_input(node_, lengths_input, {batch_}).reinterpreted(DType::uint32);
      lengths_ = along(builder_.map(checked_index(given, steps_ + 1, node_.schema().name + ": sequence_lens")), 1, 3);
    }
    const std::vector<Activations> activations = activations_of(node_, cell_.activations, directions_);
    const std::int64_t together = activations.front() == activations.back() ? directions_ : 1;
    for (std::int64_t first = 0; first < directions_; first += together)
      run(first, together, activations[first], projected, outputs);
    return outputs;
  }

 private:
  Shape state_shape() const {
    return batch_first_ ? Shape{batch_, directions_, hidden_} : Shape{directions_, batch_, hidden_};
  }
  Value by_direction(const Value& state) const { return batch_first_ ? swapped(state, 0, 1) : state; }
  // An input that has this many gates' worth of values for each direction.
  Value per_direction(Input index, std::int64_t gates) const {
    return shaped_input(node_, index, {directions_, gates * hidden_}).unsqueezed(1);
  }

  // x W^T and the biases, as [directions, steps, batch, gates * hidden].
  Value project() const {
    const Value& x = node_.input(x_input);
    const std::int64_t width = cell_.gates * hidden_;
    const Value& w = shaped_input(node_, w_input, {directions_, width, x.shape[2]});
    Expr sums = builder_.multiply(builder_.reshape(x, {steps_ * batch_, x.shape[2]}), transposed(w));
    if (node_.has_input(bias_input)) {
      const Value biases = per_direction(bias_input, 2 * cell_.gates);
      Expr recurrent = biases.sliced(2, width, width);
      if (cell_.holds_bias_back)
        recurrent = choose(formula_of("less", {coordinate({width}, 0), width - hidden_}), recurrent, 0);
      sums = sums + (recurrent + biases.sliced(2, 0, width));
    }
    const Value all =
        builder_.reshape(computed(builder_, sums, sums.dtype()), {directions_, x.shape[0], x.shape[1], width});
    return batch_first_ ? swapped(all, 1, 2) : all;
  }

  // Of [directions, steps, ...], what `count` directions from `first` on meet at their step: a reversed one starts at
  // the end.
  Value at_step(const Value& series, std::int64_t first, std::int64_t count, std::int64_t step) const {
    const std::int64_t mirrored = steps_ - 1 - step;
    Value view = series.sliced(0, first, count).sliced(1, first == 1 || first_is_reversed_ ? mirrored : step, 1);
    if (count == 2) view.strides[0] += (mirrored - step) * series.strides[1];
    view.shape.erase(view.shape.begin() + 1);
    view.strides.erase(view.strides.begin() + 1);
    return view;
  }

  void run(std::int64_t first, std::int64_t count, const Activations& activations, const Value& projected,
           const Values& outputs) {
    const auto own = [&](const Value& value) { return value.sliced(0, first, count); };
    const std::optional<double> clip = node_.find<double>("clip");
    require(!clip || *clip > 0, "clip is {}, but must be positive", clip.value_or(0));
    Layer layer{
        builder_, activations, clip, hidden_, own(transposed(node_.input(r_input))), {}, node_.flag(cell_.variant)};
    if (node_.has_input(peephole_input)) layer.rest = own(per_direction(peephole_input, 3));
    if (cell_.holds_bias_back && node_.has_input(bias_input))
      layer.rest = own(layer.gate(per_direction(bias_input, 2 * cell_.gates), 5));
    Values states;
    for (std::size_t index = h_input; states.size() < cell_.states; ++index) {
      const Expr initial = node_.has_input(index) ? Expr(own(by_direction(shaped_input(node_, index, state_shape()))))
                                                  : Expr(0).broadcast_to({count, batch_, hidden_});
      states.push_back(computed(builder_, initial, projected.dtype));
    }

    const Value y = batch_first_ ? outputs[0].permuted({2, 1, 0, 3}) : swapped(outputs[0], 0, 1);
    const Value times = coordinate({1, steps_, 1, 1}, 1).broadcast_to({directions_, steps_, 1, 1});
    for (std::int64_t step = 0; step < steps_ && y.size() > 0; ++step) {
      if (lengths_) layer.is_running = formula_of("less", {at_step(times, first, count, step), *lengths_});
      states = cell_.step(layer, at_step(projected, first, count, step), states);
      builder_.store(at_step(y, first, count, step), lengths_ ? choose(*layer.is_running, states[0], 0) : states[0]);
    }
    for (std::size_t i = 0; i < states.size(); ++i)
      builder_.store(own(by_direction(outputs[1 + i])), lengths_ ? choose(*lengths_, states[i], 0) : states[i]);
  }

  Node& node_;
  const Cell& cell_;
  Builder& builder_;
  bool batch_first_;
  bool first_is_reversed_ = false;
  std::int64_t directions_ = 1;
  std::int64_t steps_ = 0;
  std::int64_t batch_ = 0;
  std::int64_t hidden_ = 0;
  std::optional<Value> lengths_;
};

Lowering recurrent(Cell cell) {
  return [cell = std::move(cell)](Node& node) { return Recurrence(node, cell).lower(); };
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"GRU", recurrent({3, 1, {"Sigmoid", "Tanh"}, gru_step, "linear_before_reset", true})},
      {"LSTM", recurrent({4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step, "input_forget"})},
      {"RNN", recurrent({1, 1, {"Tanh"}, rnn_step})},
  };
});

}  // namespace
}  // namespace opkiln
