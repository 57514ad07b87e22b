// Drives `rootstock dap` with the client that VS Code's own adapters are tested with.
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { test } = require("node:test");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const root = path.resolve(__dirname, "../../..");
const command = path.join(root, "target/debug/rootstock");

/** @param {import("node:test").TestContext} context */
async function connect(context) {
  const client = new DebugClient(command, "dap", "rootstock");
  await client.start();
  context.after(() => client.stop());
  return client;
}

/**
 * @param {import("node:test").TestContext} context
 * @param {string} example
 * @param {number} line
 */
async function stopAt(context, example, line) {
  const [client, program] = [await connect(context), path.join(root, "examples", example)];
  await client.hitBreakpoint({ program }, { path: program, line });
  return client;
}

/**
 * @param {DebugClient} client
 * @param {string} expression
 */
async function print(client, expression) {
  return (await client.evaluateRequest({ expression })).body.result;
}

test("Tree is stepped in, out and back", async (context) => {
  const [client, thread] = [await stopAt(context, "tree/factorial.hir", 36), { threadId: 1 }];
  await Promise.all([client.stepInRequest(thread), client.assertStoppedLocation("step", { line: 7 })]);
  assert.equal(await print(client, "i1"), "10");
  await Promise.all([client.nextRequest(thread), client.assertStoppedLocation("step", { line: 10 })]);
  await Promise.all([client.stepBackRequest(thread), client.assertStoppedLocation("step", { line: 7 })]);
  await Promise.all([client.stepOutRequest(thread), client.assertStoppedLocation("step", { line: 37 })]);
  await Promise.all([client.reverseContinueRequest(thread), client.assertStoppedLocation("breakpoint", { line: 36 })]);
  const ending = [client.assertOutput("stdout", "3628800\n"), client.waitForEvent("terminated")];
  await Promise.all([client.continueRequest(thread), ...ending]);
});

test("a suspended coroutine is listed with the threads", async (context) => {
  const client = await stopAt(context, "rasm/generator.rasm", 27);
  const [, coroutine] = (await client.threadsRequest()).body.threads;
  const { stackFrames } = (await client.stackTraceRequest({ threadId: coroutine.id })).body;
  assert.equal(stackFrames.map((frame) => frame.name).join(), "move,move,move,hanoi");
});

test("a qBeta object is opened, and a field is watched", async (context) => {
  const client = await stopAt(context, "races/lost_update.qbeta", 9);
  assert.equal((await client.threadsRequest()).body.threads.filter(({ name }) => /^thread/.test(name)).length, 3);
  const { variablesReference } = (await client.evaluateRequest({ expression: "origin" })).body;
  const [balance] = (await client.variablesRequest({ variablesReference })).body.variables;
  assert.deepEqual([balance.name, balance.value], ["balance", "0"]);
  const frameId = (await client.stackTraceRequest({ threadId: 3 })).body.stackFrames[0].id;
  const [locals] = (await client.scopesRequest({ frameId })).body.scopes;
  assert.ok((await client.variablesRequest(locals)).body.variables.some(({ name }) => name === "amount"));
  const { dataId } = (await client.dataBreakpointInfoRequest({ variablesReference, name: "balance" })).body;
  await client.setDataBreakpointsRequest({ breakpoints: [{ dataId: dataId ?? "" }] });
  await Promise.all([client.continueRequest({ threadId: 3 }), client.assertStoppedLocation("data breakpoint", {})]);
  assert.equal(await print(client, "shared.balance"), "100");
});

test("a program that runs for ever is asked about, and paused", async (context) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "rootstock-"));
  context.after(() => fs.rmSync(folder, { recursive: true }));
  const [client, program] = [await connect(context), path.join(folder, "spin.rasm")];
  fs.writeFileSync(program, "main(): ()\nCODE\nCALL write_byte, 1, '\\n'\n.again:\nJUMP .again\n");
  await Promise.all([client.configurationSequence(), client.launch({ program }), client.waitForEvent("output")]);
  assert.equal((await client.threadsRequest()).body.threads.length, 1);
  await Promise.all([client.pauseRequest({ threadId: 1 }), client.assertStoppedLocation("pause", { line: 5 })]);
});

test("a malformed message gets an answer, and so does the next", () => {
  const bodies = ["{", "[]", '{"command":"launch"}', '{"command":"next"}', '{"seq":9,"command":"initialize"}'];
  const framed = bodies.map((body) => `Content-Length: ${body.length}\r\n\r\n${body}`);
  const { stdout, status } = spawnSync(command, ["dap"], { input: `Length: many\r\n\r\n{}${framed.join("")}` });
  const [, ...answers] = String(stdout).split(/Content-Length: \d+\r\n\r\n/);
  assert.equal(answers.map((answer) => JSON.parse(answer).success).join(), "false,false,false,false,false,true");
  assert.equal(status, 0);
});
