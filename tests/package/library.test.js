// The library, installed with CMake or built with a user's project.
import { test } from "node:test";

import { folder } from "../end_to_end/support/processes.js";
import { build, buildUser, repositoryOf, succeed } from "./support.js";

test("an installation serves find_package", () => {
  const prefix = folder()();
  succeed(["cmake", "--install", build, "--prefix", prefix]);
  buildUser(`-DCMAKE_PREFIX_PATH=${prefix}`);
});

test("FetchContent needs none of the server's dependencies", () => {
  const repository = repositoryOf(["CMakeLists.txt", "cmake", "include", "src"]);
  buildUser(
    `-DSLUICE_URL=file://${repository}`,
    ...["CLI11", "spdlog", "GTest"].map((name) => `-DCMAKE_DISABLE_FIND_PACKAGE_${name}=ON`),
  );
});
