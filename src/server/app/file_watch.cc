#include "server/app/file_watch.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <utility>

namespace sluice::server {

bool FileWatch::settled_change() {
  const std::string before = std::exchange(seen_, signature());
  return seen_ == before && seen_ != read_;
}

std::string FileWatch::signature() const {
  std::string text;
  for (const std::filesystem::path& file : files_()) {
    struct stat facts{};
    stat(file.c_str(), &facts);
    text += fmt::format("{} {} {} {} {}\n", file.string(), facts.st_ino, facts.st_size,
                        facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
  }
  return text;
}

}  // namespace sluice::server
