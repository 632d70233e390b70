#include "yaml/documents.h"

#include <fmt/format.h>
#include <yaml.h>

#include <algorithm>
#include <charconv>
#include <memory>

namespace yaml {
namespace {

using OnDocument = std::function<void(const Tree&)>;
constexpr std::string_view kSpace = " \t\r\n";

std::size_t LineAt(std::string_view text, std::size_t offset) {
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

// A parser says what it expected. This adds what people usually did, if it shows on the line of the
// error or the two above.
ReadError WithLikelyFix(ReadError error, std::string_view text) {
  std::string_view fix;
  for (std::size_t number = 1; number <= error.line && !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (number + 2 < error.line) continue;
    const std::string_view indent = line.substr(0, line.find_first_not_of(kSpace));
    if (line.contains("\u00a0")) {
      fix = "replace the no-break spaces (U+00A0) here with plain ones";
    } else if (line.substr(indent.size()).starts_with("```")) {
      fix = "remove the Markdown fence";
    } else if (line.substr(indent.size()).starts_with("//")) {
      fix = "remove the // comment";
    } else if (fix.empty() && indent.contains('\t')) {
      fix = "indent with spaces, not tabs";
    }
  }
  if (!fix.empty()) error.cause.append("; ").append(fix);
  return error;
}

// The code of a "\uXXXX" at the start of `text`, or 0.
unsigned Escaped(std::string_view text) {
  unsigned code = 0;
  const bool whole = text.size() >= 6 && text.starts_with("\\u") &&
                     std::from_chars(&text[2], &text[2] + 4, code, 16).ptr == &text[2] + 4;
  return whole ? code : 0;
}

// kubectl takes two things that libyaml does not: the byte order marks of files that were joined,
// and JSON's escape of one character as two.
std::string ForLibyaml(std::string_view bytes) {
  constexpr std::string_view kLaterMark = "\n\xef\xbb\xbf";
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    std::size_t taken = 1;
    if (const unsigned high = Escaped(bytes);
        high >> 10U == 0x36 && Escaped(bytes.substr(6)) >> 10U == 0x37) {
      text += fmt::format("\\U{:08x}",
                          0x10000 + ((high & 0x3ffU) << 10U) + (Escaped(bytes.substr(6)) & 0x3ffU));
      taken = 12;
    } else {
      text += bytes.front();
      if (bytes.starts_with(kLaterMark)) taken = kLaterMark.size();
    }
    bytes.remove_prefix(taken);
  }
  return text;
}

std::string_view View(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

bool AddScalar(const yaml_event_t& event, std::size_t line, TreeBuilder& builder) {
  const auto& scalar = event.data.scalar;
  const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
  const std::string_view tag = View(scalar.tag);
  const bool resolved = tag.empty() ? scalar.style == YAML_PLAIN_SCALAR_STYLE
                                    : tag == YAML_INT_TAG || tag == YAML_FLOAT_TAG ||
                                          tag == YAML_BOOL_TAG || tag == YAML_NULL_TAG;
  if (resolved && text == "<<") return builder.MergeKey(line);
  return builder.Scalar(resolved ? TypeOfPlain(text) : Type::kString, text, line,
                        View(scalar.anchor));
}

bool AddEvent(const yaml_event_t& event, TreeBuilder& builder) {
  const std::size_t line = event.start_mark.line + 1;
  switch (event.type) {
    case YAML_SCALAR_EVENT:
      return AddScalar(event, line, builder);
    case YAML_ALIAS_EVENT:
      return builder.Alias(View(event.data.alias.anchor), line);
    case YAML_SEQUENCE_START_EVENT:
      return builder.Open(Type::kList, line, View(event.data.sequence_start.anchor));
    case YAML_MAPPING_START_EVENT:
      return builder.Open(Type::kMap, line, View(event.data.mapping_start.anchor));
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
      return builder.Close();
    default:
      return true;
  }
}

ReadError SyntaxError(const yaml_parser_t& parser, std::string_view text) {
  std::string cause = fmt::format("not valid YAML: {}",
                                  parser.problem == nullptr ? "out of memory" : parser.problem);
  if (parser.error == YAML_READER_ERROR)
    return {LineAt(text, parser.problem_offset), cause + "; save the file as UTF-8 text"};
  if (parser.context != nullptr)
    cause +=
        fmt::format(" {} that starts on line {}", parser.context, parser.context_mark.line + 1);
  return WithLikelyFix({parser.problem_mark.line + 1, cause}, text);
}

// By libyaml, because kubectl's parser is a port of it and refuses the same texts.
std::optional<ReadError> ReadYaml(std::string_view text, const OnDocument& on_document) {
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return ReadError{0, "out of memory"};
  const std::unique_ptr<yaml_parser_t, decltype(&yaml_parser_delete)> owner(&parser,
                                                                            yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()),
                               text.size());
  TreeBuilder builder;
  bool in_braces = false;
  for (yaml_event_type_t last = YAML_NO_EVENT;;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) return SyntaxError(parser, text);
    const yaml_event_type_t type = event.type;
    if (last == YAML_DOCUMENT_START_EVENT) {
      in_braces = type == YAML_MAPPING_START_EVENT &&
                  event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    }
    last = type;
    const bool added = AddEvent(event, builder);
    yaml_event_delete(&event);
    if (!added) return builder.error();
    if (type == YAML_DOCUMENT_END_EVENT) {
      on_document(builder.Take());
      // JSON objects follow each other with no "---" between them.
      if (in_braces) parser.state = YAML_PARSE_IMPLICIT_DOCUMENT_START_STATE;
    }
    if (type == YAML_STREAM_END_EVENT) return std::nullopt;
  }
}

// libyaml compares each %TAG with all before it, and no manifest has any use for them.
std::optional<ReadError> RefuseTagDirectives(std::string_view text) {
  for (std::size_t at = text.find("%TAG"); at != std::string_view::npos;
       at = text.find("%TAG", at + 1)) {
    if (at == 0 || text[at - 1] == '\n' || text[at - 1] == '\r' ||
        static_cast<unsigned char>(text[at - 1]) > 0x7f) {
      return ReadError{LineAt(text, at), "%TAG directives are not supported; remove it"};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ReadError> ReadDocuments(std::string_view bytes, const OnDocument& on_document) {
  if (bytes.size() > kMaxFileBytes) {
    return ReadError{0, fmt::format("it is larger than {} MiB; split it", kMaxFileBytes >> 20)};
  }
  if (auto directive = RefuseTagDirectives(bytes)) return directive;
  return ReadYaml(ForLibyaml(bytes), on_document);
}

}  // namespace yaml
