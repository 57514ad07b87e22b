const vscode = require("vscode");

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("rootstock", {
      createDebugAdapterDescriptor(session) {
        const command = vscode.workspace.getConfiguration("rootstock").get("command", "rootstock");
        return new vscode.DebugAdapterExecutable(command, ["dap"], { cwd: session.workspaceFolder?.uri.fsPath });
      },
    }),
    vscode.debug.registerDebugConfigurationProvider("rootstock", {
      // Without a launch.json, the file in the editor is debugged.
      resolveDebugConfiguration(_folder, configuration) {
        const program = vscode.window.activeTextEditor?.document.fileName;
        return configuration.type ? configuration : { type: "rootstock", request: "launch", name: "Debug", program };
      },
    }),
  );
};
