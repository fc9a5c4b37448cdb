// The conformance suite imports fs.globSync, which came with Node.js 22, for a
// command that the tests do not run. This lets it load on Node.js 20.
import fs from "node:fs";
import { register } from "node:module";

const asModule = (source) => "data:text/javascript," + encodeURIComponent(source);

if (!fs.globSync) {
  const withGlob = asModule(`export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;`);
  register(asModule(`export const resolve = (name, context, next) => next(name === "fs" ? ${JSON.stringify(withGlob)} : name, context);`));
}
