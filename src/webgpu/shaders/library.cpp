#include "webgpu/shaders/library.hpp"

#include <functional>
#include <map>
#include <set>

#include "core/error.hpp"
#include "formula/all.hpp"
#include "formula/folds.hpp"
#include "formula/short_floats.hpp"
#include "webgpu/shaders/gradual.hpp"
#include "webgpu/shaders/symbol.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view handwritten[] = {
#include "wgsl/floats.wgsl.inc"
    ,
#include "wgsl/integers.wgsl.inc"
};

// Runs a formula on symbols named x0, x1 and so on, and returns the symbol of its result.
struct Traced {
  int (*trace)();
  int arity;
  DType argument;
  DType result;
};

std::string record_function(const std::string& name, const Traced& formula, Subnormals subnormals) {
  const Recorder recorder(subnormals);
  const int result = formula.trace();
  std::string parameters;
  for (int i = 0; i < formula.arity; ++i)
    parameters += fmt::format("{}x{}: {}", i > 0 ? ", " : "", i, wgsl_type(formula.argument));
  return fmt::format("fn {}({}) -> {} {{\n{}  return {};\n}}\n", name, parameters, wgsl_type(formula.result),
                     recorder.body(), recorder.text(result));
}

// The fold's four functions, each run on named symbols.
struct TracedFold {
  int parts;
  std::vector<int> (*trace)(int function);
};

std::string record_fold(const TracedFold& fold, DType lane, Subnormals subnormals) {
  const std::string_view type = wgsl_type(lane);
  std::string text = "struct State {\n";
  for (int k = 0; k < fold.parts; ++k) text += fmt::format("  s{}: {},\n", k, type);
  text += "}\n";
  const std::string signatures[] = {"fold_start() -> State", fmt::format("fold_add(a: State, x: {}) -> State", type),
                                    "fold_merge(a: State, b: State) -> State",
                                    fmt::format("fold_finish(a: State) -> {}", type)};
  for (int function = 0; function < 4; ++function) {
    const Recorder recorder(subnormals);
    std::vector<std::string_view> results;
    for (const int symbol : fold.trace(function)) results.emplace_back(recorder.text(symbol));
    text += fmt::format("\nfn {} {{\n{}  return {}({});\n}}\n", signatures[function], recorder.body(),
                        function < 3 ? "State" : "", fmt::join(results, ", "));
  }
  return text;
}

template <class T>
Symbol<T> symbol_named(std::string name) {
  return Symbol<T>::numbered(Recorder::named(std::move(name)));
}

template <class Fold, class T>
std::vector<int> trace_fold(int function) {
  typename Fold::State a;
  typename Fold::State b;
  for (std::size_t k = 0; k < a.size(); ++k) {
    a[k] = symbol_named<T>("a.s" + std::to_string(k));
    b[k] = symbol_named<T>("b.s" + std::to_string(k));
  }
  const Symbol<T> p = symbol_named<T>("u.parameter");
  if (function == 3) return {Fold::finish(a, p).id};
  const auto ids = Symbol<T>::ids_of(function == 0   ? Fold::start(p)
                                     : function == 1 ? Fold::add(a, symbol_named<T>("x"), p)
                                                     : Fold::merge(a, b, p));
  return {ids.begin(), ids.end()};
}

class Library {
 public:
  static const Library& get() {
    static const Library& library = *new Library;
    return library;
  }

  std::map<std::string, std::function<std::string()>, std::less<>> functions;
  std::map<std::string, TracedFold> folds;

  template <class... T, class Formula>
  void define(std::string_view name, formula::Lanes<T...> /*lanes*/, Formula /*formula*/) {
    (define_for<T, Formula>(name), ...);
  }

  template <template <class> class Fold, class... T>
  void define_fold(std::string_view name, formula::Lanes<T...> /*lanes*/) {
    (define_fold_for<Fold, T>(name), ...);
  }

 private:
  Library() {
    for (const std::string_view file : handwritten) add_handwritten(file);
    formula::define_formulas(*this);
    formula::define_folds(*this);
    formula::define_gradual_arithmetic(*this);
    define("encode_float16", formula::Lanes<float>(), [](auto x) { return formula::encode_float16(x); });
    define("encode_bfloat16", formula::Lanes<float>(), [](auto x) { return formula::encode_bfloat16(x); });
    define("decode_float16", formula::Lanes<std::int32_t>(), [](auto bits) { return formula::decode_float16(bits); });
    define("decode_bfloat16", formula::Lanes<std::int32_t>(), [](auto bits) { return formula::decode_bfloat16(bits); });
  }

  void add_handwritten(std::string_view file) {
    for (std::size_t begin = 0; begin < file.size();) {
      const std::size_t end = std::min(file.find("\n\n", begin), file.size() - 1) + 1;
      const std::string_view paragraph = file.substr(begin, end - begin);
      begin = end + 1;
      const std::size_t keyword = paragraph.find("fn ");
      if (keyword == std::string_view::npos) continue;
      const std::string name(paragraph.substr(keyword + 3, paragraph.find('(', keyword) - keyword - 3));
      functions[name] = [paragraph] { return std::string(paragraph); };
    }
  }

  void add_traced(std::string_view formula, const Traced& traced) {
    for (const Subnormals subnormals : {Subnormals::may_flush, Subnormals::keep}) {
      const std::string name = function_name(formula, traced.argument, subnormals);
      functions.emplace(name, [=] { return record_function(name, traced, subnormals); });
    }
  }

  template <class T, class Formula>
  void define_for(std::string_view name) {
    if constexpr (!std::is_same_v<T, double>) {
      define_with<T, Formula>(name, std::make_index_sequence<formula::arity_of<Formula, Symbol<T>>()>());
    }
  }

  template <class T, class Formula, std::size_t... I>
  void define_with(std::string_view name, std::index_sequence<I...> /*arguments*/) {
    using Result = decltype(Formula{}(Symbol<T>(I)...));
    const auto trace = [] { return Formula{}(symbol_named<T>({'x', char{'0' + I}})...).id; };
    add_traced(name, {trace, sizeof...(I), dtype_of<T>(), Result::lane});
  }

  template <template <class> class Fold, class T>
  void define_fold_for(std::string_view name) {
    if constexpr (!std::is_same_v<T, double>) {
      using Traits = Fold<Symbol<T>>;
      folds[function_name(name, dtype_of<T>())] = {std::tuple_size_v<typename Traits::State>, trace_fold<Traits, T>};
    }
  }
};

void append_called(std::string_view text, std::set<std::string_view>& seen, std::string& definitions) {
  const auto& functions = Library::get().functions;
  for (std::size_t end = text.find('('); end != std::string_view::npos; end = text.find('(', end + 1)) {
    const std::size_t begin = text.find_last_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", end - 1) + 1;
    const auto found = functions.find(text.substr(begin, end - begin));
    if (found == functions.end() || !seen.insert(found->first).second) continue;
    const std::string definition = found->second();
    append_called(definition, seen, definitions);
    definitions += definition + "\n";
  }
}

}  // namespace

std::string function_name(std::string_view formula, DType lane, Subnormals subnormals) {
  const bool gradual = is_float(lane) && subnormals == Subnormals::keep;
  return fmt::format("{}_{}{}{}", formula, name_of(lane)[0], 8 * size_of(lane), gradual ? "_gradual" : "");
}

std::string library_functions_for(std::string_view text) {
  std::set<std::string_view> seen;
  std::string definitions;
  append_called(text, seen, definitions);
  return definitions;
}

bool has_rare_path(std::string_view text) {
  return (library_functions_for(text) += text).find("(careful &") != std::string::npos;
}

FoldSource fold_source(const Fold& fold, DType lane, std::string_view suffix) {
  check_supported(lane);
  const TracedFold& traced = Library::get().folds.at(function_name(fold.name, lane));
  std::string text = record_fold(traced, lane, fold.subnormals);
  for (const std::string_view name : {"State", "fold_start", "fold_add", "fold_merge", "fold_finish", "u.parameter"}) {
    for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos;) text.insert(at += name.size(), suffix);
  }
  return {traced.parts, text};
}

}  // namespace opkiln::webgpu
