// Unlike a cookie, local storage is never sent by itself, and other ports cannot read it.
import { useSyncExternalStore } from "react";

const NAME = "dwellwise-token";

export const getToken = () => localStorage.getItem(NAME);

export const bearing = (secret: string | null) => ({ Authorization: `Bearer ${secret}` });

export function setToken(token: string | null) {
  if (token) localStorage.setItem(NAME, token);
  else localStorage.removeItem(NAME);
  dispatchEvent(new Event("storage"));
}

/** Hears of a sign-in or a sign-out in any tab. */
export function onNewToken(listener: () => void) {
  let known = getToken();
  const compare = () => {
    if (known === getToken()) return;
    known = getToken();
    listener();
  };
  addEventListener("storage", compare);
  return () => removeEventListener("storage", compare);
}

export const useToken = () => useSyncExternalStore(onNewToken, getToken);
