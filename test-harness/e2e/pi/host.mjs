// Stands in for pi: node host.mjs STEP...
//
//   bridge     load the bridge
//   sandbox    load a sandbox extension, which announces its policy now and whenever asked
//   {...}      change that policy
//   run:WORD   launch a task that writes to the file WORD, and print its exit status
import { spawnSync } from "node:child_process";
import { EventEmitter } from "node:events";

import bridge from "./pi-bridge.mjs";

const events = new EventEmitter();
/** @type {unknown} */
let policy;
let loaded = false;
const announce = () => loaded && events.emit("pi-better-sandbox:policy", policy);

for (const step of process.argv.slice(2)) {
  if (step === "bridge") {
    bridge({ events });
  } else if (step === "sandbox") {
    loaded = true;
    events.on("pi-better-sandbox:policy-request", announce);
    announce();
  } else if (step.startsWith("run:")) {
    const task = ["run", "--", "sh", "-c", 'echo task > "$0"', step.slice("run:".length)];
    console.log(String(spawnSync("postern", task).status));
  } else {
    policy = JSON.parse(step);
    announce();
  }
}
