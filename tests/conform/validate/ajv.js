// Reads pairs of a schema's name and a value, and prints whether Ajv accepts each.
const fs = require("fs");
const path = require("path");
const Ajv = require("ajv/dist/2020");

const refuse = (message) => { throw new Error(message); };
const ajv = new Ajv({ logger: { log: refuse, warn: refuse, error: refuse } });
for (const file of fs.readdirSync(process.argv[2])) {
  ajv.addSchema(require(path.join(process.argv[2], file)), file);
}
const pairs = JSON.parse(fs.readFileSync(0, "utf8"));
console.log(JSON.stringify(pairs.map(([name, value]) => ajv.validate(`${name}.schema.json`, value))));
