import { useSearchParams } from "react-router";

/** Returns the URL query parameter `name` and its setter. Setting "" removes the parameter. */
export function useSearchParam(name: string): [string, (value: string) => void] {
  const [searchParams, setSearchParams] = useSearchParams();
  function setValue(value: string) {
    const nextParams = new URLSearchParams(location.search);
    if (value) nextParams.set(name, value);
    else nextParams.delete(name);
    setSearchParams(nextParams, { preventScrollReset: true, flushSync: true });
  }
  return [searchParams.get(name) ?? "", setValue];
}
