// The session's socket. It is open while there is something to send, and opens again after a fault.
import { callJson, currentKey, inScreenWords } from "../api.js";

const RETRY_MS = 1500;
// A frame that waits in the socket would be old before the gate saw it.
const BACKLOG_BYTES = 20_000;

export class LiveSocket {
  #socket = null;
  #triedAt = -Infinity;

  /** `on` has `open()`, `decision(decision)`, `erased()`, and `fault(words, watch)`, where no `watch` means every one. */
  constructor(on) {
    this.on = on;
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  get isFree() {
    return this.isOpen && this.#socket.bufferedAmount < BACKLOG_BYTES;
  }

  send(message) {
    if (this.isOpen) this.#socket.send(JSON.stringify(message));
  }

  close() {
    const socket = this.#socket;
    this.#socket = null;
    socket?.close();
  }

  open() {
    if (this.#socket || performance.now() - this.#triedAt < RETRY_MS) return;
    this.#triedAt = performance.now();
    let key;
    try {
      key = btoa(currentKey()).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    } catch (error) {
      return this.on.fault(error.message);
    }
    const address = new URL("v1/live", location.href).href.replace(/^http/, "ws");
    const socket = (this.#socket = new WebSocket(address, ["vqagate", ...(key ? [`vqagate.key.${key}`] : [])]));
    let wasOpen = false;
    socket.onopen = () => {
      wasOpen = true;
      this.on.open();
    };
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (this.#socket !== socket) return;
      if (message.type === "decision") this.on.decision(message);
      else if (message.code === "session_erased") this.on.erased();
      else this.on.fault(inScreenWords(message.detail), message.watch);
    };
    socket.onclose = async () => {
      if (this.#socket !== socket) return;
      this.#socket = null;
      if (wasOpen) return this.on.fault("The connection to the gate was lost. Trying again.");
      // A browser hides why a socket was refused, so the same is asked over HTTP.
      const words = await callJson("v1/info").then(() => "The gate takes no further live session now. Trying again.", (error) => error.message);
      if (!this.isOpen) this.on.fault(words);
    };
  }
}
