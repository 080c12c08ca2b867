// The library, installed with CMake or built with a user's project.
import fs from "node:fs";
import { test } from "node:test";

import { folder, source } from "../end_to_end/support/processes.js";
import { build, buildUser, succeed } from "./support.js";

test("an installation serves find_package", () => {
  const prefix = folder()();
  succeed(["cmake", "--install", build, "--prefix", prefix]);
  buildUser(`-DCMAKE_PREFIX_PATH=${prefix}`);
});

test("FetchContent needs none of the server's dependencies", () => {
  const copy = folder();
  for (const name of ["CMakeLists.txt", "cmake", "include", "src"])
    fs.cpSync(source(name), copy(name), { recursive: true });
  const git = [
    "git",
    "-C",
    copy(),
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.invalid",
  ];
  for (const step of ["init -b main", "add .", "commit -m copy"])
    succeed([...git, ...step.split(" ")]);
  buildUser(
    `-DSLUICE_URL=file://${copy()}`,
    ...["CLI11", "spdlog", "GTest"].map((name) => `-DCMAKE_DISABLE_FIND_PACKAGE_${name}=ON`),
  );
});
