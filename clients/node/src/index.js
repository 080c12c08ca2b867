export { Client } from "./client.js";
export { Denied, Refused, Unavailable } from "./errors.js";
export { callOf, fastifyHook, middleware } from "./middleware.js";
