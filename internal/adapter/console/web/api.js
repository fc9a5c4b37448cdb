// The token is never a cookie: a browser sends the cookies of 127.0.0.1 to
// every port of it, which includes any server that an agent starts.
export const token = {
  get: () => sessionStorage.getItem('token'),
  set: value => sessionStorage.setItem('token', value),
  forget: () => sessionStorage.removeItem('token'),
  borrow: () => tabs.postMessage({wanted: true}),
  signOut() {
    tabs.postMessage({signedOut: true});
    events.dispatchEvent(new CustomEvent('refused'));
  },
};

// events tells the frame of tokens that are 'refused' or 'borrowed', and of 'trouble' as it begins and ends.
export const events = new EventTarget();

// A new tab gets the token from an open one. The channel is this origin's alone, port
// included, and unlike localStorage it leaves nothing behind the last tab.
const tabs = new BroadcastChannel('token');
tabs.onmessage = ({data}) => {
  if (data.signedOut) {
    events.dispatchEvent(new CustomEvent('refused'));
  } else if (data.wanted && token.get()) {
    tabs.postMessage({token: token.get()});
  } else if (data.token && !token.get()) {
    token.set(data.token);
    events.dispatchEvent(new Event('borrowed'));
  }
};

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function call(path, init) {
  let response;
  try {
    response = await fetch('api/' + path, {...init, headers: {Authorization: 'Bearer ' + token.get(), ...init.headers}});
  } catch (error) {
    throw init.signal?.aborted ? error : new Error('Cordon does not answer. Is it still running?');
  }
  const body = await response.json().catch(() => null);
  init.signal?.throwIfAborted();
  if (response.ok && body) return body;
  const refusal = new Refusal(response.status, body?.error ?? `The server answered with status ${response.status}.`);
  if (response.status === 401) events.dispatchEvent(new CustomEvent('refused', {detail: refusal.message}));
  throw refusal;
}

const address = (path, query) => path + '?' + new URLSearchParams(Object.entries(query).filter(([, value]) => value));

export const get = (path, query, signal) => call(address(path, query), {signal});

export function post(path, body, query = {}) {
  return call(address(path, query), {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(body)});
}

const troubles = new Map();

function noteTrouble(update, message) {
  if (message) troubles.set(update, message);
  else if (!troubles.delete(update)) return;
  events.dispatchEvent(new CustomEvent('trouble', {detail: [...troubles.values()][0]}));
}

// poll calls update every second until signal ends. Polling needs nothing of a
// load balancer, and any replica can answer. A hidden tab rests, unless always is set.
export async function poll(signal, update, {always = false} = {}) {
  while (!signal.aborted) {
    await new Promise(resolve => setTimeout(resolve, 1000));
    if (signal.aborted || document.hidden && !always) continue;
    try {
      await update();
      noteTrouble(update);
    } catch (error) {
      if (!signal.aborted) noteTrouble(update, error.message);
    }
  }
  noteTrouble(update);
}
