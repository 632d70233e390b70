#include "cli/explain/documents.h"

#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#include <yaml.h>

#include <algorithm>
#include <expected>
#include <memory>

namespace explain {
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
    } else if (fix.empty() && indent.contains('\t') && error.cause.contains("YAML")) {
      fix = "indent with spaces, not tabs";
    }
  }
  if (!fix.empty()) error.cause.append("; ").append(fix);
  return error;
}

struct StringSink {
  using Ch = char;
  void Put(char byte) { text += byte; }
  std::string text;
};

std::expected<std::string, ReadError> ToUtf8(std::string_view bytes) {
  constexpr unsigned kByteOrderMark = 0xfeff;
  // The detector looks at four bytes, and the stream reads one character ahead.
  const std::string padded = std::string(bytes) + std::string(8, '\0');
  rapidjson::MemoryStream memory(padded.data(), bytes.size() < 4 ? bytes.size() : padded.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> stream(memory);
  StringSink sink;
  bool valid = true;
  while (valid && stream.Peek() != 0) {
    unsigned character = 0;
    valid = rapidjson::AutoUTF<unsigned>::Decode(stream, &character) && character <= 0x10ffff &&
            (character < 0xd800 || character > 0xdfff);
    // Files that were joined with cat have one mark each.
    const bool mark =
        character == kByteOrderMark && (sink.text.empty() || sink.text.back() == '\n');
    if (valid && !mark) rapidjson::UTF8<>::Encode(sink, character);
  }
  if (valid && memory.Tell() >= bytes.size()) return std::move(sink.text);
  return std::unexpected(ReadError{LineAt(sink.text, sink.text.size()),
                                   "this is not UTF-8 or UTF-16 text; save the file as UTF-8"});
}

// Passes RapidJSON's events to a TreeBuilder.
class JsonEvents : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonEvents> {
 public:
  using Size = rapidjson::SizeType;
  JsonEvents(std::string_view text, const rapidjson::MemoryStream& stream, TreeBuilder& builder)
      : text_(text), stream_(stream), builder_(builder) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON dispatches statically.
  bool Null() { return builder_.Scalar(Type::kNull, "null", Line()); }
  bool Bool(bool value) { return builder_.Scalar(Type::kBool, value ? "true" : "false", Line()); }
  bool RawNumber(const char* text, Size size, bool /*copy*/) {
    return builder_.Scalar(TypeOfPlain({text, size}), {text, size}, Line());
  }
  bool String(const char* text, Size size, bool /*copy*/) {
    return builder_.Scalar(Type::kString, {text, size}, Line());
  }
  bool StartObject() { return builder_.Open(Type::kMap, Line()); }
  bool StartArray() { return builder_.Open(Type::kList, Line()); }
  bool EndObject(Size /*members*/) { return builder_.Close(); }
  bool EndArray(Size /*items*/) { return builder_.Close(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  std::size_t Line() {
    for (; counted_ < stream_.Tell(); ++counted_) line_ += text_[counted_] == '\n' ? 1U : 0U;
    return line_;
  }

  std::string_view text_;
  const rapidjson::MemoryStream& stream_;
  TreeBuilder& builder_;
  std::size_t counted_ = 0;
  std::size_t line_ = 1;
};

struct JsonFault {
  ReadError error;
  bool of_syntax = false;
};

// One value after another, as in JSON Lines.
std::optional<JsonFault> ReadJson(std::string_view text, const OnDocument& on_document) {
  constexpr unsigned kFlags =
      rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::MemoryStream stream(text.data(), text.size());
  TreeBuilder builder;
  JsonEvents events(text, stream, builder);
  rapidjson::Reader reader;
  while (text.find_first_not_of(kSpace, stream.Tell()) != std::string_view::npos) {
    const rapidjson::ParseResult result = reader.Parse<kFlags>(stream, events);
    if (result.Code() == rapidjson::kParseErrorTermination) return JsonFault{builder.error()};
    if (result.IsError()) {
      return JsonFault{
          {LineAt(text, result.Offset()),
           fmt::format("not valid JSON: {}", rapidjson::GetParseError_En(result.Code()))},
          true};
    }
    on_document(builder.Take());
  }
  return std::nullopt;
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
  if (parser.error == YAML_READER_ERROR) return {LineAt(text, parser.problem_offset), cause};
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
  while (true) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) return SyntaxError(parser, text);
    const yaml_event_type_t type = event.type;
    const bool added = AddEvent(event, builder);
    yaml_event_delete(&event);
    if (!added) return builder.error();
    if (type == YAML_DOCUMENT_END_EVENT) on_document(builder.Take());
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
  const auto text = ToUtf8(bytes);
  if (!text) return text.error();
  if (auto directive = RefuseTagDirectives(*text)) return directive;
  const std::size_t start = text->find_first_not_of(kSpace);
  if (start == std::string::npos || (*text)[start] != '{') return ReadYaml(*text, on_document);

  // What starts like JSON may still be YAML, so a first pass finds out which.
  const OnDocument ignore = [](const Tree& /*tree*/) {};
  const auto as_json = ReadJson(*text, ignore);
  if (as_json && as_json->of_syntax) {
    const auto as_yaml = ReadYaml(*text, ignore);
    if (!as_yaml || as_yaml->line > as_json->error.line) return ReadYaml(*text, on_document);
  }
  const auto fault = ReadJson(*text, on_document);
  if (!fault) return std::nullopt;
  return fault->of_syntax ? WithLikelyFix(fault->error, *text) : fault->error;
}

}  // namespace explain
