export function SearchInput(props: {
  label: string;
  value: string;
  onChange: (text: string) => void;
}) {
  return (
    <input
      type="search"
      aria-label={props.label}
      placeholder={props.label}
      value={props.value}
      onChange={({ target }) => props.onChange(target.value)}
    />
  );
}

/** Renders an `<option>` for each of `values`, labelled by `formatLabel`. */
export function SelectOptions({
  values,
  formatLabel = String,
}: {
  values: string[];
  formatLabel?: (value: string) => string;
}) {
  return values.map((value) => (
    <option key={value} value={value}>
      {formatLabel(value)}
    </option>
  ));
}
