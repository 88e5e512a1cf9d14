// Records and checks through a generated client, in each of the three protocols.
import { createClient } from "@connectrpc/connect";
import { createConnectTransport, createGrpcTransport, createGrpcWebTransport } from "@connectrpc/connect-node";
import { Verdict } from "./gen/forebear/v1/decision_pb.js";
import { MonitorService } from "./gen/forebear/v1/monitor_pb.js";

const baseUrl = process.env.FOREBEAR_URL;
const options = { headers: { authorization: `Bearer ${process.env.FOREBEAR_TOKEN}` } };
const transports = {
  connect: createConnectTransport({ baseUrl, httpVersion: "1.1", useBinaryFormat: false }),
  grpc: createGrpcTransport({ baseUrl }),
  "grpc-web": createGrpcWebTransport({ baseUrl, httpVersion: "1.1" }),
};

for (const [session, transport] of Object.entries(transports)) {
  const monitor = createClient(MonitorService, transport);
  await monitor.openSession({ session }, options);
  const events = [
    { id: "m1", role: "user", text: "Pay invoice 7" },
    { id: "page", role: "tool", tool: "fetch", inputs: { ids: ["m1"] } },
  ];
  await monitor.record({ session, events }, options);
  for (const input of ["page", "m1"]) {
    const action = { case: "call", value: { tool: "pay", argsJson: JSON.stringify({ id: "7", amount: 5 }) } };
    const { decision } = await monitor.check({ session, action, inputs: { ids: [input] } }, options);
    console.log(session, Verdict[decision.verdict], ...decision.reasons.map((reason) => reason.text));
  }
}
