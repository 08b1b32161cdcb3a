// Unlike a cookie, local storage is never sent by itself, and other ports cannot read it.
import { useSyncExternalStore } from "react";

const NAME = "dwellwise-token";

export const authorization = () => ({ Authorization: `Bearer ${localStorage.getItem(NAME)}` });

export function setToken(token: string | null) {
  if (token) localStorage.setItem(NAME, token);
  else localStorage.removeItem(NAME);
  dispatchEvent(new Event("storage"));
}

function subscribe(listener: () => void) {
  addEventListener("storage", listener);
  return () => removeEventListener("storage", listener);
}

export const useSignedIn = () => useSyncExternalStore(subscribe, () => NAME in localStorage);
