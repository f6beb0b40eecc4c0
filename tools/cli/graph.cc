#include <cstdio>
#include <iostream>

#include "framework/base/status.h"
#include "framework/io/file.h"
#include "framework/io/folder.h"
#include "tools/cli/diagram.h"
#include "tools/cli/overwrites.h"
#include "tools/cli/session.h"

namespace lode::cli {
namespace {

absl::StatusOr<std::string> RenderSvg(const std::string& dot) {
  const OpenFile input(std::tmpfile());
  if (input == nullptr || std::fputs(dot.c_str(), input.get()) < 0 ||
      std::fseek(input.get(), 0, SEEK_SET) != 0) {
    return absl::UnavailableError("cannot write a temporary file for Graphviz");
  }
  std::FILE* output = popen(Cat("dot -Tsvg /dev/fd/", fileno(input.get())).c_str(), "r");
  std::string svg;
  for (int byte = 0; output != nullptr && (byte = std::getc(output)) != EOF;) {
    svg += static_cast<char>(byte);
  }
  if (output != nullptr && pclose(output) == 0) return svg;
  return absl::UnavailableError(
      "SVG needs Graphviz's `dot`, which is missing or failed; install graphviz, or write a .dot "
      "file");
}

}  // namespace

absl::Status GraphCommand(const Flags& flags) {
  LODE_ASSIGN_OR_RETURN(const Outlook outlook, Outlook::Open(flags));
  std::string text = DrawPlan(outlook.report, outlook.plan.feeds(), outlook.plan.fetches());
  if (flags.out.empty()) {
    std::cout << text;
    return absl::OkStatus();
  }
  LODE_RETURN_IF_ERROR(OverwriteCheck(flags, outlook.model_files).AddReport("--out", flags.out));
  if (flags.out.ends_with(".svg")) {
    LODE_ASSIGN_OR_RETURN(text, RenderSvg(text));
  }
  RemoveLeftovers(std::filesystem::path(flags.out).parent_path());
  OutputFile file(flags.out);
  file.Write(text);
  return file.Commit();
}

}  // namespace lode::cli
