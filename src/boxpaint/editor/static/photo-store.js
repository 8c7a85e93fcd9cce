// The files of the photographs that were opened, kept in the browser since the server forgets them.

const inMemory = new Map(); // in case the browser's storage is switched off or full

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let database;

async function files() {
  database ??= finished(
    Object.assign(indexedDB.open("boxpaint"), {
      onupgradeneeded: ({ target }) => target.result.createObjectStore("photos"),
    }),
  );
  return (await database).transaction("photos", "readwrite").objectStore("photos");
}

export async function storedPhoto(id) {
  return (
    inMemory.get(id) ??
    files().then(
      (store) => finished(store.get(id)),
      () => null,
    )
  );
}

/** Keep a file, and forget those that no stored work mentions. Resolves to whether it was kept for good. */
export async function storePhoto(id, file) {
  const copy = new Blob([await file.arrayBuffer()]); // a File stops being readable once it changes on disk
  try {
    const store = await files();
    const mentioned = Object.values(localStorage).join();
    for (const old of await finished(store.getAllKeys())) if (!mentioned.includes(old)) store.delete(old);
    store.put(copy, id);
    await new Promise((oncomplete, onabort) => Object.assign(store.transaction, { oncomplete, onabort }));
    return true;
  } catch {
    inMemory.set(id, copy);
    return false;
  }
}
