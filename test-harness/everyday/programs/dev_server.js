// Serves page.txt on every address, prints its port, and says when the file changes.
const fs = require("fs");
const server = require("http").createServer((_, reply) => reply.end(fs.readFileSync("page.txt")));
const watcher = fs.watch("page.txt", () => {
  watcher.close();
  console.log("changed");
});
server.listen(0, () => console.log(server.address().port));
process.stdin.on("end", process.exit).resume();
