// Has comgr unpack one target's code from a bundle, as HIP does when it loads a library, and prints its ISA.
// Usage: unpack BUNDLE TARGET

#include <amd_comgr/amd_comgr.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

#define CHECK(call) \
  if ((call) != AMD_COMGR_STATUS_SUCCESS) return std::puts("failed: " #call), 1

int main(int, char **argv) {
  std::ifstream file(argv[1], std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const std::string id = std::string("hipv4-amdgcn-amd-amdhsa--") + argv[2];
  const char *ids[] = {id.c_str()};

  amd_comgr_data_t bundle, code;
  amd_comgr_data_set_t packed, unpacked;
  amd_comgr_action_info_t action;
  CHECK(amd_comgr_create_data(AMD_COMGR_DATA_KIND_OBJ_BUNDLE, &bundle));
  CHECK(amd_comgr_set_data(bundle, bytes.size(), bytes.data()));
  CHECK(amd_comgr_set_data_name(bundle, "bundle"));
  CHECK(amd_comgr_create_data_set(&packed));
  CHECK(amd_comgr_create_data_set(&unpacked));
  CHECK(amd_comgr_data_set_add(packed, bundle));
  CHECK(amd_comgr_create_action_info(&action));
  CHECK(amd_comgr_action_info_set_bundle_entry_ids(action, ids, 1));
  CHECK(amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, action, packed, unpacked));
  CHECK(amd_comgr_action_data_get_data(unpacked, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &code));

  char isa[100];
  size_t size = sizeof isa;
  CHECK(amd_comgr_get_data_isa_name(code, &size, isa));
  std::puts(isa);
}
