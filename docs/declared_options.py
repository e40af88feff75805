"""A Griffe extension for the site: functions whose parameters are declared options."""

import inspect

import griffe

_DECORATORS = {"hitmiss.inputs.options.with_options", "hitmiss.inputs.options.init_with_options"}


class DeclaredOptions(griffe.Extension):
    def on_function_instance(self, *, func, **_details):
        if _DECORATORS.isdisjoint(decorator.callable_path for decorator in func.decorators):
            return
        function = griffe.dynamic_import(func.path)
        func.docstring.value = function.__doc__
        func.parameters = griffe.Parameters(
            *(
                griffe.Parameter(
                    each.name,
                    annotation=None if each.name == "self" else _short(each.annotation),
                    kind=griffe.ParameterKind[each.kind.name.lower()],
                    default=None if each.default is each.empty else repr(each.default),
                )
                for each in inspect.signature(function).parameters.values()
            )
        )


def _short(annotation):
    return (
        inspect.formatannotation(annotation).replace("collections.abc.", "").replace("typing.", "")
    )
