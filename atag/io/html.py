"""HTML pages from the packages' templates. Every value is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined


def render_page(package: str, template: str, /, **values: object) -> str:
    """Fill `template`, a file in the `templates` folder of `package` (such as `atag.metrics`)."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)
