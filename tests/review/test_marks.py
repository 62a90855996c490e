from atag.io.html import Mark, marked


def test_the_shortest_of_overlapping_marks_shows_and_the_tooltip_names_all():
    marks = [Mark(0, 5, "long", "a'"), Mark(2, 3, "short", "b"), Mark(0, 0, "empty")]
    assert marked("1 <3>\r", marks) == (
        '<mark class="long" title="a&#39;">1 </mark>'
        '<mark class="short" title="b; a&#39;">&lt;</mark>'
        '<mark class="long" title="a&#39;">3&gt;</mark>&#13;'
    )
