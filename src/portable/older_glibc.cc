// The static libstdc++ and libgcc each call one function that glibc 2.34, as in RHEL 9, lacks.
// These take their place, and are hidden from the rest of the process.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <span>

namespace sluice::portable {

/// For std::random_device.
[[gnu::visibility("hidden")]] std::uint32_t random_word() asm("arc4random");

std::uint32_t random_word() {
  std::uint32_t word = 0;
  if (getentropy(&word, sizeof word) != 0) std::abort();
  return word;
}

// On other processors, the unwinder wants more than the table's address.
#if defined(DLFO_EH_SEGMENT_TYPE) && (defined(__x86_64__) || defined(__aarch64__))

/// For exceptions. It fills in only what the unwinder reads.
[[gnu::visibility("hidden")]] int find_unwind_table(void* code,
                                                    dl_find_object* found) asm("_dl_find_object");

int find_unwind_table(void* code, dl_find_object* found) {
  struct Search {
    std::uintptr_t code;
    std::uintptr_t table = 0;
  } search{.code = reinterpret_cast<std::uintptr_t>(code)};
  const auto holds_code = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    Search& wanted = *static_cast<Search*>(data);
    bool holds = false;
    wanted.table = 0;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && wanted.code - start < segment.p_memsz) holds = true;
      if (segment.p_type == PT_GNU_EH_FRAME) wanted.table = start;
    }
    return holds ? 1 : 0;
  };
  if (dl_iterate_phdr(holds_code, &search) == 0) return -1;
  *found = {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
  found->dlfo_eh_frame = reinterpret_cast<void*>(search.table);
  return 0;
}

#endif

}  // namespace sluice::portable
