/** An illustration of a leitai (a raised fighting platform). `empty` omits the A and B markers. */
export function PlatformIllustration({ empty = false }: { empty?: boolean }) {
  return (
    <svg viewBox="0 0 200 116" width={empty ? 130 : 190} aria-hidden="true">
      <g fill={empty ? "var(--border-strong)" : "var(--accent)"}>
        <path d="M58 4q5 4 12 4h60q7 0 12-4l-2 9q18 15 46 12-6 9-20 9H34q-14 0-20-9 28 3 46-12z" />
        <path d="M40 37h5v47h-5zM155 37h5v47h-5z" />
      </g>
      <g fill={empty ? "var(--border-strong)" : "var(--text)"}>
        <rect x="22" y="87" width="156" height="6" rx="1.500" />
        <path d="M32 96h46l-4 18H26zM122 96h46l6 18h-48z" opacity=".22" />
        <path d="M84 96h32v4H84zM82 103h36v4H82zM80 110h40v4H80z" />
      </g>
      {!empty &&
        (["a", "b"] as const).map((side) => (
          <g key={side} transform={`translate(${side === "a" ? 78 : 122} 69)`}>
            <circle r="15" fill={`var(--side-${side})`} />
            <text
              y="5.500"
              textAnchor="middle"
              fontSize="16"
              fontWeight="650"
              fill="var(--background)"
            >
              {side.toUpperCase()}
            </text>
          </g>
        ))}
    </svg>
  );
}
