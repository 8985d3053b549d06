import { type ComponentProps, type ReactNode, useId } from "react";
import { useTranslation } from "react-i18next";
import styles from "./Admin.module.css";

/**
 * Builds the props, the label (key `field.NAME`) and the optional hint (key `hint.NAME`) of field
 * `name`.
 */
function useFieldParts(name: string) {
  const { t, i18n } = useTranslation("admin");
  const id = useId();
  const hasHint = i18n.exists(`admin:hint.${name}`);
  return {
    controlProps: { id, name, "aria-describedby": hasHint ? `${id}-hint` : undefined },
    label: <label htmlFor={id}>{t(`field.${name}`)}</label>,
    hint: hasHint && (
      <small id={`${id}-hint`} className={styles.hint}>
        {t(`hint.${name}`)}
      </small>
    ),
  };
}

type FieldProps<Tag extends "input" | "textarea" | "select"> = ComponentProps<Tag> & {
  name: string;
};

/** Lays out the label, control and hint of field `name`. `children` renders the control. */
function Field({
  name,
  children,
}: {
  name: string;
  children: (controlProps: ReturnType<typeof useFieldParts>["controlProps"]) => ReactNode;
}) {
  const { controlProps, label, hint } = useFieldParts(name);
  return (
    <div className="field">
      {label}
      {children(controlProps)}
      {hint}
    </div>
  );
}

export function InputField(props: FieldProps<"input">) {
  return (
    <Field name={props.name}>
      {(controlProps) => <input autoComplete="off" {...controlProps} {...props} />}
    </Field>
  );
}

export function TextAreaField(props: FieldProps<"textarea">) {
  return (
    <Field name={props.name}>
      {(controlProps) => <textarea rows={2} {...controlProps} {...props} />}
    </Field>
  );
}

/** A select whose `options` are `[value, label]` pairs. The label defaults to the value. */
export function SelectField({ options, ...props }: FieldProps<"select"> & { options: string[][] }) {
  return (
    <Field name={props.name}>
      {(controlProps) => (
        <select {...controlProps} {...props}>
          {options.map(([value, label]) => (
            <option key={value} value={value}>
              {label ?? value}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function CheckboxField(props: FieldProps<"input">) {
  const { controlProps, label, hint } = useFieldParts(props.name);
  return (
    <div className={styles.checkbox}>
      <input type="checkbox" {...controlProps} {...props} />
      {label}
      {hint}
    </div>
  );
}
