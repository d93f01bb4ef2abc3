/**
 * Captures this thread's stack, marks places for an operator's policies, and adds context frames.
 *
 * <p>A library can depend on this package whether or not its users run the Stackglot agent. See
 * {@link stackglot.Stacks}.
 */
package stackglot;
